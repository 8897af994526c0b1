#include "install/primary.h"

#include <string.h>

#include "crypto/secure.h"
#include "store/flash.h"

/* Not inlined, so that two calls share no register. */
__attribute__((noinline)) static ets_flash_source primary_source(const ets_job *job)
{
    return ets_flash_source_at(job->slots.primary, 0, ets_slots_limit(job->slots));
}

ets_status ets_job_check_primary(ets_job *job)
{
    const ets_flash_source first = primary_source(job);
    const ets_flash_source second = primary_source(job);
    const ets_gate_request request = {{&first.source, &second.source}, ETS_FOR_BOOT, NULL};
    ets_package package;

    job->primary_checked_at = ets_flash_changes();
    job->primary_status = ets_job_gate(job, &job->primary, &package, &request);
    return job->primary_status;
}

/* All passes took the update's findings through one pointer. Not inlined, so that this has its own.
 */
__attribute__((noinline)) static ets_status recheck_findings(const ets_job *job)
{
    const ets_findings *accepted = &job->update.findings;

    return ets_recheck((uint32_t)memcmp(&job->primary.findings, accepted, sizeof *accepted), 0);
}

ets_status ets_job_check_installed(ets_job *job)
{
    const ets_flash_source first = primary_source(job);
    const ets_flash_source second = primary_source(job);

    job->primary_checked_at = ets_flash_changes();
    job->primary_status = ets_gate_installed(
        &job->primary, (ets_sources){&first.source, &second.source}, &job->update.findings);
    if (job->primary_status == ETS_OK) {
        job->primary_status = recheck_findings(job);
    }
    return job->primary_status;
}

static ets_status check_old_digest(const ets_job *job)
{
    const ets_flash_source primary = primary_source(job);
    const ets_source *source = &primary.source;
    ets_header header;
    ets_sha256 hash;

    ETS_TRY(source->read(source, 0, (uint8_t *)&header, sizeof header));
    if (header.header_size < sizeof header ||
        (uint64_t)header.header_size + header.body_size > source->limit) {
        return ETS_ERR_HEADER;
    }
    ETS_TRY(ets_image_hash(&hash, &(ets_sources){source, NULL}, &header, NULL));
    return ets_image_check(&hash, source, &header, job->state.journal.old_digest);
}

ets_status ets_job_check_untouched(ets_job *job)
{
    job->primary_status = check_old_digest(job);
    return job->primary_status == ETS_OK ? ets_job_check_primary(job) : job->primary_status;
}

bool ets_job_primary_is_old(const ets_job *job)
{
    return job->primary_status == ETS_OK &&
           memcmp(job->primary.findings.fields.image_digest, job->state.journal.old_digest,
                  ETS_SHA256_SIZE) == 0;
}
