/* The pull client: fetches an update from a folder that `sign-update publish` wrote.
 *
 * It needs a byte stream to the server (below), and what ets/app.h needs of a port. It uses no
 * heap and no clock, and stores nothing but the package: after a reset it finds its place in the
 * secondary slot. docs/pull-client.md has an example and the limits. */
#ifndef ETS_PULL_H
#define ETS_PULL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ets/app.h"

typedef struct ets_pull_link ets_pull_link;

/* A TCP or TLS connection to the configured server. Every call must give up after a bounded wait.
 * To carry state, make this the first member of a larger struct.
 *
 * This struct and ets_pull_config never gain a member, because a program may fill them one member
 * at a time without zeroing them. A new setting is a function, to call after ets_pull_init(). */
struct ets_pull_link {
    /* Connects. After a failure, close() is not called. */
    bool (*open)(ets_pull_link *self);
    /* Sends all of `data`. */
    bool (*send)(ets_pull_link *self, const void *data, size_t size);
    /* Waits for 1 to `size` bytes and returns how many came; 0 if the server closed the
     * connection; a negative number after an error or a timeout. */
    int (*receive)(ets_pull_link *self, void *out, size_t size);
    void (*close)(ets_pull_link *self);
};

/* The strings and the link must outlive the client. */
typedef struct {
    ets_pull_link *link;
    const char *host;    /* for the Host header: "updates.example.com", or "192.0.2.1:8080" */
    const char *path;    /* the folder, as in its URL: "/", "/sensor" or "/sensor?token=abc" */
    const char *headers; /* NULL, or more request headers, each ending in "\r\n" */
    uint32_t interval_s; /* the mean wait between polls; 0 for an hour */
    uint32_t retry_s;    /* the first wait after a failure; 0 for 10 seconds */
    uint32_t seed;       /* for the jitter: random, or at least different on each device */
    bool permanent;      /* install for good, with no trial */
    /* NULL, or told how much of the package is stored. */
    void (*progress)(ets_pull_link *link, uint32_t stored, uint32_t size);
} ets_pull_config;

/* Append only. */
typedef enum {
    ETS_PULL_READY,         /* an update is stored, checked and requested: reset to install it */
    ETS_PULL_UP_TO_DATE,    /* the offered release is running */
    ETS_PULL_NO_RELEASE,    /* the server offers nothing to this device */
    ETS_PULL_ON_TRIAL,      /* the running image is unconfirmed; the server was not asked */
    ETS_PULL_FAILED_BEFORE, /* the bootloader reverted or refused the offered version; see error */
    ETS_PULL_REFUSED,       /* the offered release fails a check; see error */
    ETS_PULL_LINK_FAILED,   /* no connection, or it was lost; what was stored is kept */
    ETS_PULL_BAD_RESPONSE,  /* an HTTP error (see http_status), or not what publish writes */
    ETS_PULL_FLASH_FAILED,  /* see error */
    ETS_PULL_BAD_CONFIG,    /* a member is missing, or host, path or headers is malformed */
} ets_pull_result;

typedef struct {
    ets_pull_result result;
    ets_status error;     /* the cause, where the result has one; else ETS_OK */
    uint16_t http_status; /* of the last response, or 0 */
    ets_version version;  /* of the offered release, or zeros; only a claim unless READY */
    uint32_t wait_s;      /* until the next poll: backed off, jittered, at least 1 */
} ets_pull_report;

/* The longest host name and the longest URL in a redirect to another server. */
#define ETS_PULL_HOST_MAX 253U
#define ETS_PULL_URL_MAX 2048U

/* A server that a redirect names. */
typedef struct {
    const char *host; /* a name, or an address without brackets; valid only during the call */
    uint16_t port;
    bool tls;
} ets_pull_origin;

/* Like the link's open(), but to `origin`. With `origin->tls` it must check the certificate against
 * `origin->host`, or fail if it has no TLS. It must not show a client certificate. */
typedef bool ets_pull_open_other(ets_pull_link *link, const ets_pull_origin *origin);

/* The memory for redirects to other servers, about 2.3 KiB. Its members are private. */
typedef struct {
    ets_pull_open_other *open;
    bool tls;
    char host[ETS_PULL_HOST_MAX + 1];
    char url[ETS_PULL_URL_MAX + 1];
} ets_pull_other_hosts;

/* A fleet record at depth 24 with an ML-KEM-1024 ciphertext takes 2,434 bytes. */
#define ETS_PULL_RECORD_MAX 2448U

/* The client keeps this many of a package's last bytes, so that it fetches the envelope only once.
 * It is enough for one ML-DSA-65 signature, a classical one, ten payloads and any record. What does
 * not fit is fetched twice. A build may define another size, of at least ETS_PULL_RECORD_MAX, but
 * then for every file that includes this one. */
#ifndef ETS_PULL_TAIL_SIZE
#define ETS_PULL_TAIL_SIZE 7680U
#endif

/* The index gives this much of the start of each package. */
#define ETS_PULL_HEADER_SIZE 32U

/* A release as the server's index describes it. Private. */
typedef struct {
    uint8_t id[16];
    uint8_t header[ETS_PULL_HEADER_SIZE];
    uint8_t image_digest[32];
    uint32_t shared_size;
    uint32_t record_size;
    uint32_t buckets; /* of a packed release's directory, or 0 */
    uint16_t patches; /* bit n: the site has patch n */
    uint8_t bucket_slots;
    uint8_t target;
} ets_pull_offer;

/* The end of a package, at the end of `bytes`. Private. */
typedef struct {
    uint32_t filled; /* how much of it has come, not counting the record */
    uint8_t bytes[ETS_PULL_TAIL_SIZE];
} ets_pull_tail;

/* What the client knows of the release that it last chose for a target. Private. */
typedef struct {
    uint8_t id[16];
    bool is_ours; /* it has a record for this device, or needs none */
    bool hesitated;
    uint8_t bad_downloads;
    uint8_t polls_to_skip; /* before a refused release gets another look */
    ets_status refusal;
} ets_pull_history;

/* The client's memory, about 8 KiB. Its members are private. */
typedef struct {
    ets_pull_config config;
    ets_pull_other_hosts *others;
    uint32_t jitter;
    uint32_t failures; /* polls in a row that failed and stored nothing */
    uint32_t erasures; /* times since the reset that a download had to erase */
    bool ready;
    bool forgive;
    uint8_t target;              /* of the last report */
    ets_version version;         /* the same */
    ets_pull_history history[5]; /* for each image, and then the bootloader */

    ets_pull_offer offer; /* the release in hand, which the rest describes */
    bool has_record;
    bool checked;
    ets_payload_choice patch; /* once checked: the smallest that suits; of size 0 if none does */
    ets_pull_tail tail;
} ets_pull;

void ets_pull_init(ets_pull *pull, const ets_pull_config *config);

/* Lets the client follow redirects to other servers, and not only within the configured one. Those
 * get neither `headers` nor the query of `path`. `tls` says whether the link's own open() uses TLS,
 * which no redirect may then give up. Call it after ets_pull_init(); `memory` must outlive `pull`.
 */
void ets_pull_allow_other_hosts(ets_pull *pull, ets_pull_other_hosts *memory,
                                ets_pull_open_other *open, bool tls);

/* Asks the server once, and downloads the update if there is one. Blocks until that is done or has
 * failed, and leaves the link closed. Nothing else may write to a secondary slot meanwhile.
 * Needs 3 KiB of stack more than ets_check_update(), and what the link needs. */
ets_pull_report ets_pull_poll(ets_pull *pull);

/* The target that the last report was about: an image's number, or ETS_TARGET_BOOTLOADER. For a
 * set that is ready, it is the lowest image. */
uint32_t ets_pull_target(const ets_pull *pull);

/* Until the next reset, takes even a version that was reverted or refused. For an application that
 * knows the release was not at fault: after a power cut in its trial, say. */
void ets_pull_forgive(ets_pull *pull);

/* "ready", "up-to-date", "no-release" and so on. */
const char *ets_pull_result_name(ets_pull_result result);

#endif
