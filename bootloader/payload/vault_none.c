#include "payload/vault.h"

ets_status ets_vault_open(ets_vault *vault, const ets_verdict *verdict, const ets_package *package,
                          const ets_journal *journal)
{
    (void)vault, (void)verdict, (void)package, (void)journal;
    return ETS_OK;
}

ets_status ets_vault_check(const ets_vault *vault)
{
    (void)vault;
    return ETS_OK;
}
