#include "crypto/signature.h"

#include <stddef.h>
#include <stdint.h>

#include "crypto/verifiers.h"
#include "ets/config.h"
#include "ets/status.h"

static const struct {
    int32_t alg;
    uint16_t key_size;
    uint16_t signature_size;
    ets_verifier *verify;
} algorithms[] = {
#ifdef ETS_WITH_ML_DSA_44
    {ETS_ALG_ML_DSA_44, 1312, 2420, ets_ml_dsa_verify},
#endif
#ifdef ETS_WITH_ML_DSA_65
    {ETS_ALG_ML_DSA_65, 1952, 3309, ets_ml_dsa_verify},
#endif
#ifdef ETS_WITH_ML_DSA_87
    {ETS_ALG_ML_DSA_87, 2592, 4627, ets_ml_dsa_verify},
#endif
#ifdef ETS_WITH_FALCON_512
    {ETS_ALG_FALCON_512, 897, 666, ets_falcon_verify},
#endif
#ifdef ETS_WITH_FALCON_1024
    {ETS_ALG_FALCON_1024, 1793, 1280, ets_falcon_verify},
#endif
#ifdef ETS_WITH_ECDSA_P256
    {ETS_ALG_ECDSA_P256, 65, 64, ets_ecdsa_p256_verify},
#endif
#ifdef ETS_WITH_ED25519
    {ETS_ALG_ED25519, 32, 64, ets_ed25519_verify},
#endif
};

ets_status ets_signature_verify(const ets_public_key *key, const uint8_t *message,
                                size_t message_size, const uint8_t *signature,
                                size_t signature_size)
{
    for (size_t i = 0; i < sizeof algorithms / sizeof algorithms[0]; i++) {
        if (key->alg == algorithms[i].alg && key->raw_size == algorithms[i].key_size &&
            signature_size == algorithms[i].signature_size) {
            return algorithms[i].verify(key, message, message_size, signature, signature_size);
        }
    }
    return ETS_ERR_SIGNATURE;
}

size_t ets_signature_key_size(int32_t alg)
{
    for (size_t i = 0; i < sizeof algorithms / sizeof algorithms[0]; i++) {
        if (alg == algorithms[i].alg) {
            return algorithms[i].key_size;
        }
    }
    return 0;
}
