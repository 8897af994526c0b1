/* Results of every fallible function. */
#ifndef ETS_STATUS_H
#define ETS_STATUS_H

#include <stdint.h>

/* Append only: the state area stores these numbers, and scripts match these names. */
#define ETS_ERRORS(X) ETS_BASIC_ERRORS(X) ETS_FEATURE_ERRORS(X) ETS_SELF_UPDATE_ERRORS(X)
#define ETS_BASIC_ERRORS(X)                     \
    X(1, FLASH, "flash-failed")                 \
    X(2, UNREADABLE, "flash-unreadable")        \
    X(3, ENTROPY, "no-entropy")                 \
    X(4, FAULT, "fault-detected")               \
    X(5, GEOMETRY, "bad-geometry")              \
    X(6, IDENTITY, "bad-identity")              \
    X(7, STATE, "bad-state")                    \
    X(8, KEY, "bad-device-key")                 \
    X(9, NO_PACKAGE, "no-package")              \
    X(10, TOO_NEW, "format-too-new")            \
    X(11, HEADER, "bad-header")                 \
    X(12, TLV, "bad-tlv")                       \
    X(13, ENVELOPE, "bad-envelope")             \
    X(14, MANIFEST, "bad-manifest")             \
    X(15, TOO_LARGE, "too-large")               \
    X(16, SIGNATURE, "bad-signature")           \
    X(17, UNTRUSTED, "untrusted-signer")        \
    X(18, POLICY, "too-few-signatures")         \
    X(19, REVOCATION, "revocation-not-allowed") \
    X(20, VENDOR, "wrong-vendor")               \
    X(21, CLASS, "wrong-class")                 \
    X(22, ROLLBACK, "rollback")                 \
    X(23, DIGEST, "bad-digest")                 \
    X(24, NOT_ENCRYPTED, "not-encrypted")       \
    X(25, RECIPIENT, "wrong-recipient")         \
    X(26, FLEET_PROOF, "bad-fleet-proof")       \
    X(27, UNWRAP, "key-unwrap-failed")          \
    X(28, REQUEST, "bad-request")               \
    X(29, NOT_CONFIRMED, "not-confirmed")       \
    X(30, BACKUP, "bad-backup")                 \
    X(31, UNFINISHED, "swap-unfinished")        \
    X(32, ON_TRIAL, "on-trial")                 \
    X(33, STATE_TOO_NEW, "state-too-new")       \
    X(34, IDENTITY_TOO_NEW, "identity-too-new") \
    X(35, KEY_TOO_NEW, "device-key-too-new")
/* Only a build with more than format 1 meets these. */
#define ETS_FEATURE_ERRORS(X)                \
    X(36, FORMAT, "unsupported-format")      \
    X(37, PAYLOAD, "unsupported-payload")    \
    X(38, BASE, "wrong-base")                \
    X(39, PATCH, "bad-patch")                \
    X(40, TARGET, "wrong-target")            \
    X(41, DEPENDENCY, "unmet-dependency")    \
    X(42, OTHER_IMAGE, "other-image-failed") \
    X(43, BUDGET, "budget-spent")            \
    X(44, NEW_ANCHOR, "cannot-add-anchor")
/* And only one with a stage 0 these. */
#define ETS_SELF_UPDATE_ERRORS(X)               \
    X(45, NOT_ROOT, "not-signed-by-root")       \
    X(46, UNSUITABLE, "unsuitable-bootloader")  \
    X(47, BOOTLOADER_RESET, "bootloader-reset") \
    X(48, BOOTLOADER_HUNG, "bootloader-hung")

typedef enum {
    /* Many bits from zero and from every error, so that a glitch is unlikely to produce it. */
    ETS_OK = 0x5ac3a53c,
#define ETS_ENUMERATOR(number, id, name) ETS_ERR_##id = (number),
    ETS_ERRORS(ETS_ENUMERATOR)
#undef ETS_ENUMERATOR
} ets_status;

#define ETS_MUST_CHECK __attribute__((warn_unused_result))

/* A fault can take an early return although the status is ETS_OK. Only its low byte is passed on,
 * so that this cannot pass for success. No error may have this number. */
#define ETS_CUT_SHORT ((ets_status)(ETS_OK & 0xff))

/* Returns from the calling function unless `call` succeeds. */
#define ETS_TRY(call)                          \
    do {                                       \
        const ets_status tried = (call);       \
        if (tried != ETS_OK) {                 \
            return (ets_status)(tried & 0xff); \
        }                                      \
    } while (0)

/* "ok", a name from the table above, or "unknown". */
const char *ets_status_name(ets_status status);

#endif
