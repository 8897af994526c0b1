/* The order of the writes is all that a power cut needs: the key, its public half, then the seals.
 * A cell with under two seals was never shown to anyone, so it can be erased or passed over. */
#include "kem/first_boot.h"

#include "crypto/keccak.h"
#include "crypto/secure.h"
#include "ets/key_areas.h"
#include "kem/keygen.h"
#include "masking/entropy.h"
#include "store/flash.h"

typedef struct {
    ets_key_sink sink;
    ets_status status;
    uint32_t key_start;
    uint32_t public_start;
    uint32_t position;
    bool comparing;
    ets_key_seed entropy[2];
    ets_key_seed seed;
    uint32_t block[ETS_KEY_BLOCK / 4];
    uint32_t stored[ETS_KEY_BLOCK / 4];
} cell_writer;

_Static_assert(sizeof(ets_key_seed) == 64, "a digest of SHA3-512");

static const uint32_t seal[ETS_SEAL_SIZE / 4] = {ETS_SEAL_WORD};

static ets_status finish_block(cell_writer *writer)
{
    const uint32_t done = writer->position - ETS_KEY_BLOCK;
    const bool secret = done < ETS_KEY_SEAL_OFFSET;
    const ets_area area = secret ? ETS_AREA_KEY : ETS_AREA_IDENTITY;
    const uint32_t offset =
        done + (secret ? writer->key_start : writer->public_start - ETS_KEY_SEAL_OFFSET);

    if (!writer->comparing) {
        return ets_flash_program(area, offset, writer->block, ETS_KEY_BLOCK);
    }
    ETS_TRY(ets_flash_read(area, offset, writer->stored, ETS_KEY_BLOCK));
    return ets_equal(writer->block, writer->stored, ETS_KEY_BLOCK) ? ETS_OK : ETS_ERR_FAULT;
}

static void write_bytes(ets_key_sink *sink, const void *data, size_t size)
{
    cell_writer *writer = (cell_writer *)sink;

    for (size_t i = 0; i < size && writer->status == ETS_OK; i++) {
        ((uint8_t *)writer->block)[writer->position++ % ETS_KEY_BLOCK] = ((const uint8_t *)data)[i];
        if (writer->position % ETS_KEY_BLOCK == 0) {
            writer->status = finish_block(writer);
        }
    }
}

static ets_status run_pass(cell_writer *writer, bool comparing)
{
    writer->comparing = comparing;
    writer->position = 0;
    ets_sha3_512((uint8_t *)&writer->seed, writer->entropy, sizeof writer->entropy);
    ets_keygen(&writer->sink, &writer->seed);
    return writer->status;
}

/* One fault could leave a key that is weak, or that does not suit its public half. So the seed is a
 * hash of two samples, either of which is enough, and all that follows from them is computed twice:
 * once to be written, and once to be compared with the flash. */
static ets_status fill_cell(cell_writer *writer, const ets_key_cells *cells)
{
    ETS_TRY(ets_entropy_extract(&writer->entropy[0], sizeof(ets_key_seed)));
    ETS_TRY(ets_entropy_extract(&writer->entropy[1], sizeof(ets_key_seed)));

    /* This seal is in another sector than the rest, so no one stray erase or misread hides both. */
    ETS_TRY(ets_flash_read_anyway(ETS_AREA_KEY, writer->key_start + ETS_KEY_SEAL_OFFSET,
                                  writer->stored, sizeof seal[0]));
    if (writer->stored[0] == ETS_SEAL_WORD) {
        return ETS_ERR_KEY;
    }
    /* Even if they look blank: a cut may have stopped an erase half-way. */
    if (cells->erase) {
        ETS_TRY(ets_flash_erase(ETS_AREA_IDENTITY, cells->offset,
                                cells->offset + ETS_PUBLIC_CELL_SIZE));
        ETS_TRY(ets_flash_erase(ETS_AREA_KEY, 0, ETS_KEY_CELL_SIZE));
    }
    ETS_TRY(run_pass(writer, false));
    ETS_TRY(run_pass(writer, true));
    return ets_flash_program(ETS_AREA_IDENTITY, writer->public_start + ETS_SEALS_OFFSET, seal,
                             sizeof seal);
}

/* A cell that an earlier boot has begun is not blank, so its first write fails. Not inlined, so
 * that other boots need none of this stack. */
static ETS_NO_IPA ets_status make_key(const ets_key_cells *cells)
{
    ets_status status = ETS_ERR_FLASH;

    for (uint32_t cell = 0; cell < cells->count && status == ETS_ERR_FLASH; cell++) {
        cell_writer writer = {.sink = {write_bytes},
                              .status = ETS_OK,
                              .key_start = cell * ETS_KEY_CELL_SIZE,
                              .public_start = cells->offset + cell * ETS_PUBLIC_CELL_SIZE};

        status = fill_cell(&writer, cells);
        ets_wipe(&writer, sizeof writer);
    }
    return status;
}

/* A seal that is there already, or torn, refuses the write. The others make up for it. */
static bool add_seal(ets_area area, uint32_t offset)
{
    return ets_flash_program(area, offset, seal, sizeof seal) == ETS_OK;
}

/* An erase that was cut short can damage a public key, and yet make a torn seal readable. */
static ets_status check_public_key(uint32_t start)
{
    uint8_t stored[ETS_PUBLIC_KEY_SIZE + ETS_KID_SIZE];
    uint8_t kid[ETS_KID_SIZE];

    ETS_TRY(ets_flash_read_anyway(ETS_AREA_IDENTITY, start, stored, sizeof stored));
    ets_sha3_256(kid, stored, ETS_PUBLIC_KEY_SIZE);
    return memcmp(kid, &stored[ETS_PUBLIC_KEY_SIZE], sizeof kid) == 0 ? ETS_OK : ETS_ERR_KEY;
}

/* Adds the seals that follow the first. ETS_ERR_KEY if the device then has no key. */
static ETS_NO_IPA ets_status finish_sealing(const ets_key_cells *cells)
{
    ets_own_key own;

    ETS_TRY(ets_own_key_find(&own));
    if (own.seals != 0 && own.seals < ETS_ENOUGH_SEALS) {
        const uint32_t start = cells->offset + own.cell * ETS_PUBLIC_CELL_SIZE;

        ETS_TRY(check_public_key(start));
        for (uint32_t i = 1; i < ETS_SEALS; i++) {
            /* The key area's seal is final, so it waits as long as later boots still come here. */
            if (add_seal(ETS_AREA_IDENTITY, start + ETS_SEALS_OFFSET + i * ETS_SEAL_SIZE) &&
                i >= ETS_ENOUGH_SEALS - 2) {
                (void)add_seal(ETS_AREA_KEY, own.cell * ETS_KEY_CELL_SIZE + ETS_KEY_SEAL_OFFSET);
            }
        }
        ETS_TRY(ets_own_key_find(&own));
    }
    return own.seals >= ETS_FEWEST_SEALS ? ETS_OK : ETS_ERR_KEY;
}

/* Each step looks for the key again, so that one fault can neither replace a key nor seal a cell
 * that has none. */
static ets_status make_and_seal(const ets_key_cells *cells)
{
    const ets_status resumed = finish_sealing(cells);

    if (resumed != ETS_ERR_KEY) {
        return resumed;
    }
    const ets_status made = make_key(cells);
    const ets_status sealed = finish_sealing(cells);

    return sealed == ETS_OK || made == ETS_OK ? sealed : made;
}

ets_status ets_make_key_once(void)
{
    const ets_identity *identity = ets_port_identity();
    ets_own_key own;

    ETS_TRY(ets_own_key_find(&own));
    if (own.seals >= ETS_ENOUGH_SEALS) {
        return ETS_OK;
    }
    ETS_TRY(ets_identity_check(identity));
    ets_key_areas_state = ETS_KEY_AREAS_OPEN;
    (void)ets_port_key();
    const ets_status status = make_and_seal(&identity->cells);
    ets_port_hide_key();
    ets_key_areas_state = 0;
    return status;
}
