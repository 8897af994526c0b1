/* The gate: every public check, made before a byte of the device key is read or an image runs. */
#ifndef ETS_GATE_GATE_H
#define ETS_GATE_GATE_H

#include <stdbool.h>
#include <stdint.h>

#include "gate/image.h"
#include "gate/signers.h"
#include "gate/token.h"
#include "package/package.h"
#include "store/state.h"

/* Signatures, policy, vendor, class, floor and fit are checked for every purpose. A voucher can
 * stand for a signature, but never on the way to the key. */
typedef enum {
    ETS_FOR_BOOT = 0x1b8d6e39,     /* and the image digest */
    ETS_FOR_UPDATE = 0x364b9cd3,   /* and the recipient, and the stored digest */
    ETS_FOR_ENVELOPE = 0x4de271a7, /* and the recipient; the body is not read */
    ETS_FOR_RESTORE = 0x6274c85d,  /* and no more: the caller checks the body */
} ets_purpose;

/* What a pass learns of a package. Has no padding, so that two can be compared as bytes. */
typedef struct {
    ets_fields fields;
    ets_standing standing;
    /* SHA-256 of the TLV area, as checked, and then of the installed image's first 32 bytes. It is
     * zero unless the recipient was checked. */
    uint8_t fingerprint[ETS_SHA256_SIZE];
    uint8_t manifest_digest[ETS_SHA256_SIZE]; /* in builds with vouchers or receipts */
} ets_findings;

typedef struct {
    ets_findings findings;  /* after a refusal, only the header and the target, unchecked */
    ets_token token;        /* sealed if the package is encrypted to this device */
    uint32_t seal;          /* each pass that succeeds adds its purpose */
    const ets_state *state; /* the one that the passes went by */
} ets_verdict;

/* What the gate is to look at. */
typedef struct {
    ets_sources sources;
    ets_purpose purpose;
    ets_links *links; /* may be NULL; else it gets the links of the body that was hashed */
} ets_gate_request;

/* Runs the whole chain, from reading the bytes to judging them, ETS_VERIFICATIONS times. The
 * passes take turns at the sources, and must agree. `package` is working memory, and ends up
 * holding the ciphertext. */
ETS_MUST_CHECK ets_status ets_gate(ets_verdict *verdict, ets_package *package,
                                   const ets_gate_request *request, const ets_state *state);

/* ETS_FOR_BOOT, for a package that has just been installed. `accepted` is what the gate found of
 * the update in this same boot, so its fingerprint stands for the signatures, and nothing is
 * parsed. */
ETS_MUST_CHECK __attribute__((nonnull)) ets_status
ets_gate_installed(ets_verdict *verdict, ets_sources sources, const ets_findings *accepted);

/* One pass for ETS_FOR_ENVELOPE, with no seal and no token. It is only advice to an application. */
ETS_MUST_CHECK ets_status ets_gate_preview(ets_findings *findings, ets_package *package,
                                           const ets_source *source, const ets_state *state);

/* What a verdict's `seal` is once every pass has succeeded. Callers recheck it, so that they do not
 * rest on ets_gate()'s result alone. */
#define ETS_SEAL(purpose) ((uint32_t)(purpose)*ETS_VERIFICATIONS)

#endif
