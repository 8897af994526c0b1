/* Comes first in every file that uses mbedTLS, its own included. It gives us a private copy: the
 * program around us may link another mbedTLS, with other options. */
#ifndef ETS_CRYPTO_GLUE_MBEDTLS_PRELUDE_H
#define ETS_CRYPTO_GLUE_MBEDTLS_PRELUDE_H

/* The options are here, so the configuration file has nothing to add. */
#undef MBEDTLS_CONFIG_FILE
#undef MBEDTLS_USER_CONFIG_FILE
#undef MBEDTLS_PSA_CRYPTO_CONFIG_FILE
#undef MBEDTLS_PSA_CRYPTO_USER_CONFIG_FILE
#define MBEDTLS_CONFIG_FILE "crypto/glue/mbedtls_prelude.h"

/* The engines give valid arguments, with which these functions cannot fail. */
#define MBEDTLS_CHECK_RETURN

#define MBEDTLS_SHA256_C
#define MBEDTLS_SHA512_C
#define MBEDTLS_SHA512_SMALLER
#define MBEDTLS_AES_C
/* Without MBEDTLS_AES_ROM_TABLES the tables are in RAM, where no flash cache times the look-ups. */
#define MBEDTLS_AES_FEWER_TABLES

#define mbedtls_platform_zeroize ets_wipe

#define mbedtls_aes_init ets_mbedtls_aes_init
#define mbedtls_aes_free ets_mbedtls_aes_free
#define mbedtls_aes_setkey_enc ets_mbedtls_aes_setkey_enc
#define mbedtls_aes_setkey_dec ets_mbedtls_aes_setkey_dec
#define mbedtls_aes_crypt_ecb ets_mbedtls_aes_crypt_ecb
#define mbedtls_internal_aes_encrypt ets_mbedtls_internal_aes_encrypt
#define mbedtls_internal_aes_decrypt ets_mbedtls_internal_aes_decrypt
#define mbedtls_sha256 ets_mbedtls_sha256
#define mbedtls_sha256_init ets_mbedtls_sha256_init
#define mbedtls_sha256_free ets_mbedtls_sha256_free
#define mbedtls_sha256_clone ets_mbedtls_sha256_clone
#define mbedtls_sha256_starts ets_mbedtls_sha256_starts
#define mbedtls_sha256_update ets_mbedtls_sha256_update
#define mbedtls_sha256_finish ets_mbedtls_sha256_finish
#define mbedtls_internal_sha256_process ets_mbedtls_internal_sha256_process

#define mbedtls_sha512 ets_mbedtls_sha512
#define mbedtls_sha512_init ets_mbedtls_sha512_init
#define mbedtls_sha512_free ets_mbedtls_sha512_free
#define mbedtls_sha512_clone ets_mbedtls_sha512_clone
#define mbedtls_sha512_starts ets_mbedtls_sha512_starts
#define mbedtls_sha512_update ets_mbedtls_sha512_update
#define mbedtls_sha512_finish ets_mbedtls_sha512_finish
#define mbedtls_internal_sha512_process ets_mbedtls_internal_sha512_process
#define p256_generate_random ets_p256_generate_random
#define p256_gen_keypair ets_p256_gen_keypair
#define p256_ecdh_shared_secret ets_p256_ecdh_shared_secret
#define p256_ecdsa_sign ets_p256_ecdsa_sign
#define p256_ecdsa_verify ets_p256_ecdsa_verify
#define p256_validate_pubkey ets_p256_validate_pubkey
#define p256_validate_privkey ets_p256_validate_privkey
#define p256_public_from_private ets_p256_public_from_private

#endif
