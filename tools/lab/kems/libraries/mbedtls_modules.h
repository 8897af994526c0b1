/* The parts of mbedTLS that GMAC and CMAC need, in portable C on every target. */
#define MBEDTLS_AES_C
#define MBEDTLS_AES_ROM_TABLES
#define MBEDTLS_CIPHER_C
#define MBEDTLS_CMAC_C
#define MBEDTLS_GCM_C
