/* Points the pull client at the server that Kconfig names. The board's configuration brings the
 * network up; until it has, polls fail and back off. */
#include <stddef.h>

#include <zephyr/net/tls_credentials.h>
#include <zephyr/sys/util.h>

#include "ets/zephyr.h"
#include "example.h"

#define ROOT_TAG 1

int start_pulling(void)
{
    const ets_pull_server server = {
        .host = CONFIG_APP_PULL_HOST,
        .port = CONFIG_APP_PULL_PORT,
        .path = CONFIG_APP_PULL_PATH,
        .tls = IS_ENABLED(CONFIG_APP_PULL_TLS),
        .tls_tag = ROOT_TAG,
        .interval_s = CONFIG_APP_PULL_INTERVAL_S,
        .retry_s = CONFIG_APP_PULL_RETRY_S,
    };

#ifdef CONFIG_APP_PULL_TLS
    static const unsigned char root[] = {
#include "root_certificate.inc"
    };
    const int error =
        tls_credential_add(ROOT_TAG, TLS_CREDENTIAL_CA_CERTIFICATE, root, sizeof root);

    if (error != 0) {
        return error;
    }
#endif
    return ets_pull_start(&server);
}
