/* The build's options, as cmake/etsboot.cmake defines them, and the record of them that
 * `sign-update provision` finds in a bootloader's binary. */
#ifndef ETS_CONFIG_H
#define ETS_CONFIG_H

#include <stdint.h>

#include "ets/port.h"

/* COSE algorithm numbers. */
#define ETS_ALG_NONE 0
#define ETS_ALG_ML_DSA_44 (-48)
#define ETS_ALG_ML_DSA_65 (-49)
#define ETS_ALG_ML_DSA_87 (-50)
#define ETS_ALG_FALCON_512 (-70201)
#define ETS_ALG_FALCON_1024 (-70202)
#define ETS_ALG_ED25519 (-19)
#define ETS_ALG_ECDSA_P256 (-9)
#define ETS_ALG_ML_KEM_768 (-70002)
#define ETS_ALG_ML_KEM_1024 (-70003)
#define ETS_ALG_X_WING (-70004)

/* From the build:
 *   ETS_SIGNATURES     the ETS_ALG_ numbers that it verifies, separated by commas;
 *                      also ETS_WITH_ML_DSA_65 and so on, defined for each
 *   ETS_KEM            an ETS_ALG_ number; ETS_ALG_NONE for a device without a key
 *   ETS_SHARES         2 to 8
 *   ETS_VERIFICATIONS  how many times the gate computes its chain, 1 to 4
 *   ETS_OVERWRITE      1 in overwrite-only mode, else 0
 *   ETS_PREPARED       1 if it can use prepared trust anchors, else 0
 *   ETS_FEATURES       the sum of the bits below; format 1 alone if the build does not say */
#ifndef ETS_FEATURES
#define ETS_FEATURES 1
#endif

/* Each is 0 or 1. Code under a false one is compiled, and then left out with all that it calls. */
#define ETS_FORMAT_1 ((ETS_FEATURES) >> 0 & 1) /* installs that format */
#define ETS_FORMAT_2 ((ETS_FEATURES) >> 1 & 1)
#define ETS_DELTAS ((ETS_FEATURES) >> 2 & 1)     /* and compressed images */
#define ETS_QUICK_BOOT ((ETS_FEATURES) >> 3 & 1) /* only where the port locks the state area */
#define ETS_RECEIPTS ((ETS_FEATURES) >> 4 & 1)
#define ETS_ADD_TRUST ((ETS_FEATURES) >> 5 & 1)
#define ETS_KEY_ON_DEVICE ((ETS_FEATURES) >> 7 & 1)
#define ETS_SELF_UPDATE ((ETS_FEATURES) >> 8 & 1)

/* And two numbers: the images, and the failed decapsulations for each anchor (0 for any number). */
#define ETS_IMAGES (1U + ((ETS_FEATURES) >> 16 & 3U))
#define ETS_BUDGET ((ETS_FEATURES) >> 24 & 127U)

/* The length of an array that only one feature uses. */
#define ETS_ROOM_FOR(feature, count) ((feature) ? (count) : 1)

typedef struct {
    char magic[12];
    uint32_t version;
    int32_t signatures[8]; /* unused entries are 0 */
    int32_t kem;
    uint8_t shares;
    uint8_t verifications;
    uint8_t overwrite;
    uint8_t prepared;
    ets_geometry geometry;
} ets_build_record;

/* A port defines one record, and returns its geometry from ets_port_geometry(), which keeps the
 * linker from dropping it: `static const ets_build_record record = {ETS_BUILD, .geometry = ...};`
 */
#define ETS_BUILD                                                                          \
    .magic = "etsboot\0bld", .version = 1, .signatures = {ETS_SIGNATURES}, .kem = ETS_KEM, \
    .shares = ETS_SHARES, .verifications = ETS_VERIFICATIONS, .overwrite = ETS_OVERWRITE,  \
    .prepared = ETS_PREPARED

/* The record of a port with a stage 0 or several images, for ets_port_more_areas():
 * `static const ets_area_record more = {ETS_AREAS, .area = ...};` */
struct ets_area_record {
    char magic[12];
    uint32_t count;
    ets_extent area[2 + 3 * (ETS_IMAGES - 1)]; /* from ETS_AREA_BOOTLOADER on */
};

#define ETS_AREAS .magic = "etsboot\0map", .count = 2 + 3 * (ETS_IMAGES - 1)

/* A row of the table that may follow the record, and that spares sign-update a board.toml.
 * docs/stored-formats.md gives each kind's meaning. */
typedef struct {
    uint32_t kind;
    uint32_t address;
    uint32_t size;
    uint32_t value;
} ets_build_row;

#define ETS_ROW_CPU 1U
#define ETS_ROW_FLASH 2U
#define ETS_ROW_EXTERNAL_FLASH 3U
#define ETS_ROW_RAM 4U
#define ETS_ROW_BOOTLOADER 5U
#define ETS_ROW_STORAGE 6U
#define ETS_ROW_OPTION 7U
#define ETS_ROW_LOCK_DEBUG 8U

#define ETS_CPU_CORTEX_M 1U
#define ETS_CPU_RISCV32 2U

/* A record with a table, given its rows with commas between them:
 *
 *   static const ETS_RECORD_WITH_TABLE(ROWS) build = {
 *       {ETS_BUILD, .geometry = ...}, ETS_TABLE(ROWS)}; */
#define ETS_ROW_COUNT(...) (sizeof((ets_build_row[]){__VA_ARGS__}) / sizeof(ets_build_row))
#define ETS_RECORD_WITH_TABLE(...)                      \
    struct {                                            \
        ets_build_record record;                        \
        char magic[12];                                 \
        uint32_t count;                                 \
        ets_build_row rows[ETS_ROW_COUNT(__VA_ARGS__)]; \
    }
#define ETS_TABLE(...) \
    .magic = "etsboot\0tbl", .count = ETS_ROW_COUNT(__VA_ARGS__), .rows = {__VA_ARGS__}

#endif
