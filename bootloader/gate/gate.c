/* One injected fault can spoil one pass. So a pass shares nothing with another but the state and
 * the hash of the body, both of which are checked, and adds to the seal only at its very end. */
#include "gate/gate.h"

#include <string.h>

#include "crypto/keccak.h"
#include "crypto/secure.h"
#include "store/own_key.h"

typedef struct {
    ets_verdict *verdict;
    ets_package *package;
    ets_gate_request request;
    const ets_state *state;
    const ets_findings *accepted; /* for ets_gate_installed(); else NULL */
    ets_sha256 body_hash;         /* begun by the first pass, finished by each */
} gate_run;

static bool in_fleet(const ets_fleet_proof *proof)
{
    static const uint8_t node_prefix = 0x01;
    uint8_t node[ETS_SHA256_SIZE];
    ets_sha256 hash;

    memcpy(node, proof->leaf, sizeof node);
    for (uint32_t level = 0; level < proof->depth; level++) {
        const bool right = (proof->index >> level & 1U) != 0;

        ets_sha256_init(&hash);
        ets_sha256_update(&hash, &node_prefix, 1);
        ets_sha256_update(&hash, right ? proof->siblings[level] : node, sizeof node);
        ets_sha256_update(&hash, right ? node : proof->siblings[level], sizeof node);
        ets_sha256_final(&hash, node);
    }
    return memcmp(node, proof->root, sizeof node) == 0;
}

/* A device with a key takes only what is encrypted to it; one without takes only plain updates. */
static ets_status check_recipient(const ets_identity *identity, const ets_package *package)
{
    const ets_manifest *manifest = &package->manifest;

    if (!package->fields.encrypted) {
        return ETS_KEM == ETS_ALG_NONE ? ETS_OK : ETS_ERR_NOT_ENCRYPTED;
    }
    if (manifest->fleet.depth != 0 && !in_fleet(&manifest->fleet)) {
        return ETS_ERR_FLEET_PROOF;
    }
    if (manifest->recipient.alg != ETS_KEM) {
        return ETS_ERR_RECIPIENT;
    }
    return ets_check_own_kid(identity, manifest->recipient.kid);
}

static bool is_incoming(ets_purpose purpose)
{
    return purpose != ETS_FOR_BOOT && !(ETS_FORMAT_2 && purpose == ETS_FOR_RESTORE);
}

static void finish_fingerprint(ets_findings *findings, ets_sha256 *hash, const ets_fields *fields)
{
    const ets_header header = ets_is_patch(fields) ? ets_installed_header(fields) : fields->header;

    ets_sha256_update(hash, &header, sizeof header);
    ets_sha256_final(hash, findings->fingerprint);
}

/* Everything but the body. */
static ets_status check_envelope(const gate_run *run, const ets_source *source,
                                 ets_findings *findings)
{
    ets_package *package = run->package;
    const ets_identity *identity = ets_port_identity();
    const bool incoming = is_incoming(run->request.purpose);
    ets_tally tally = {.state = run->state, .incoming = incoming};
    ets_sha256 hash;

    memset(findings, 0, sizeof *findings);
    ETS_TRY(ets_identity_check(identity));
    ets_sha256_init(&hash);
    const ets_status parsed =
        ets_package_parse(package, source, incoming ? &hash : NULL, ets_tally_signature, &tally);
    findings->fields.header = package->fields.header;
    if (ETS_SELF_UPDATE) {
        findings->fields.target = package->fields.target;
    }
    ETS_TRY(parsed);
    ETS_TRY(ets_tally_judge(&tally, package, &findings->standing));
    if (memcmp(package->manifest.vendor_id, identity->vendor_id, sizeof identity->vendor_id) != 0) {
        return ETS_ERR_VENDOR;
    }
    if (memcmp(package->manifest.class_id, identity->class_id, sizeof identity->class_id) != 0) {
        return ETS_ERR_CLASS;
    }
    if (incoming) {
        ETS_TRY(check_recipient(identity, package));
        finish_fingerprint(findings, &hash, &package->fields);
    }
    if (ETS_NOTES) {
        memcpy(findings->manifest_digest, package->signed_digest, ETS_SHA256_SIZE);
    }
    findings->fields = package->fields;
    return ETS_OK;
}

/* In the place of check_envelope(): are the header and the TLVs the ones that it accepted before?
 */
static ets_status check_fingerprint(const gate_run *run, const ets_source *source,
                                    ets_findings *findings)
{
    const ets_shape *shape = &findings->fields.shape;
    uint8_t digest[ETS_SHA256_SIZE];
    ets_sha256 hash;

    *findings = *run->accepted;
    ets_sha256_init(&hash);
    ETS_TRY(ets_source_hash(&hash, source, ets_body_end(shape), ets_package_size(shape)));
    ETS_TRY(ets_source_hash(&hash, source, 0, ETS_HEADER_SIZE));
    ets_sha256_final(&hash, digest);
    return memcmp(digest, findings->fingerprint, sizeof digest) == 0 ? ETS_OK : ETS_ERR_DIGEST;
}

static ets_status check_body(gate_run *run, const ets_source *source, const ets_fields *fields,
                             unsigned pass)
{
    const ets_gate_request *request = &run->request;
    const uint8_t *expected =
        request->purpose == ETS_FOR_BOOT ? fields->image_digest : fields->payload.stored_digest;

    if (request->purpose == ETS_FOR_ENVELOPE ||
        (ETS_FORMAT_2 && request->purpose == ETS_FOR_RESTORE)) {
        return ETS_OK;
    }
    if (pass == 0) {
        ETS_TRY(
            ets_image_hash(&run->body_hash, &request->sources, &fields->header, request->links));
    }
    return ets_image_check(&run->body_hash, source, &fields->header, expected);
}

/* Not inlined, so that the compiler carries no register from one pass into the next. */
__attribute__((noinline)) static ets_status run_pass(gate_run *run, unsigned pass)
{
    const ets_sources *sources = &run->request.sources;
    const ets_source *source =
        pass % 2 != 0 && sources->second != NULL ? sources->second : sources->first;
    ets_verdict *verdict = run->verdict;
    ets_findings again;
    ets_findings *findings = pass == 0 ? &verdict->findings : &again;

    ETS_TRY(run->accepted != NULL ? check_fingerprint(run, source, findings)
                                  : check_envelope(run, source, findings));
    ETS_TRY(check_body(run, source, &findings->fields, pass));
    ETS_RECHECK(memcmp(findings, &verdict->findings, sizeof *findings), 0);
    if (is_incoming(run->request.purpose) && findings->fields.encrypted) {
        const ets_recipient *recipient = &run->package->manifest.recipient;

        ets_sha3_256(verdict->token.pass[pass].ciphertext_hash, recipient->ciphertext,
                     recipient->ciphertext_size);
        verdict->token.pass[pass].seal = ETS_SEAL_DECAPSULATE;
    }
    verdict->state = run->state;
    verdict->seal += (uint32_t)run->request.purpose;
    return ETS_OK;
}

static ets_status run_each_pass(gate_run *run)
{
    memset(run->verdict, 0, sizeof *run->verdict);
    for (unsigned pass = 0; pass < ETS_VERIFICATIONS; pass++) {
        ETS_TRY(run_pass(run, pass));
    }
    return ets_recheck(run->verdict->seal, ETS_SEAL(run->request.purpose));
}

static ets_status run_passes(gate_run *run)
{
    const ets_status status = run_each_pass(run);

    /* With the digest, it would let anyone test guesses of the firmware's last bytes alone. */
    ets_wipe(&run->body_hash, sizeof run->body_hash);
    return status;
}

ets_status ets_gate(ets_verdict *verdict, ets_package *package, const ets_gate_request *request,
                    const ets_state *state)
{
    gate_run run = {.verdict = verdict, .package = package, .request = *request, .state = state};

    return run_passes(&run);
}

ets_status ets_gate_installed(ets_verdict *verdict, ets_sources sources,
                              const ets_findings *accepted)
{
    gate_run run = {.verdict = verdict,
                    .request = {.sources = sources, .purpose = ETS_FOR_BOOT},
                    .accepted = accepted};

    return run_passes(&run);
}

ets_status ets_gate_preview(ets_findings *findings, ets_package *package, const ets_source *source,
                            const ets_state *state)
{
    const gate_run run = {.package = package, .request.purpose = ETS_FOR_ENVELOPE, .state = state};

    return check_envelope(&run, source, findings);
}
