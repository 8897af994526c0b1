/* The four MACs of ML-KEM+, under one signature. Each key tags one message. */
#ifndef LAB_MAC_H
#define LAB_MAC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LAB_MAC_BLOCK 16U
#define LAB_MAC_MAX 32U

typedef void lab_mac_function(uint8_t *tag, size_t tag_size, const uint8_t key[32],
                              const uint8_t *message, size_t size);

typedef struct lab_mac {
    lab_mac_function *compute;
    bool any_size; /* of tag, up to LAB_MAC_MAX; otherwise LAB_MAC_BLOCK alone */
} lab_mac;

lab_mac_function lab_poly1305; /* RFC 8439 */
lab_mac_function lab_gmac;     /* SP 800-38D, with AES-256 and a nonce of 12 zero bytes */
lab_mac_function lab_cmac;     /* SP 800-38B, with AES-256 */
lab_mac_function lab_kmac256;  /* SP 800-185, with no customisation string */

#endif
