/* The functions that the linker must keep. */
#include "crypto/aes.h"
#include "crypto/keccak.h"
#include "crypto/keccak_f1600.h"
#include "crypto/sha256.h"
#include "crypto/signature.h"

typedef void (*function)(void);

const function bench_functions[] = {
    (function)ets_aes_init,    (function)ets_aes_ctr,        (function)ets_aes_unwrap,
    (function)ets_sha256_init, (function)ets_sha256_update,  (function)ets_sha256_final,
    (function)ets_sha3_256,    (function)ets_keccak_permute, (function)ets_signature_verify,
};
