/* ets/port.h over the simulated flash. A call that breaks the port's contract aborts. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ets/key_areas.h"
#include "port/host/nor.h"
#include "store/flash.h"

static ets_nor nor;
static ets_build_record record = {ETS_BUILD};
static size_t mapped_size;
static jmp_buf power_cut;
static bool fed;
static uint32_t entropy_position;

ets_host_device *ets_host_open(const char *path)
{
    struct stat status;
    ets_host_device *device = MAP_FAILED;
    const int file = open(path, O_RDWR);

    if (file < 0) {
        return NULL;
    }
    if (fstat(file, &status) == 0 && (size_t)status.st_size > sizeof *device) {
        device = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    close(file);
    if (device == MAP_FAILED) {
        return NULL;
    }
    if (nor.device != NULL) {
        munmap(nor.device, mapped_size);
    }
    mapped_size = (size_t)status.st_size;
    return ets_nor_attach(&nor, device) == mapped_size ? device : NULL;
}

bool ets_host_run(void (*work)(void *context), void *context)
{
    memset(&nor.device->counts, 0, sizeof nor.device->counts);
    nor.random = nor.device->troubles.seed * 0x9e3779b97f4a7c15ULL;
    entropy_position = 0;
    fed = false;
    if (ETS_KEY_ON_DEVICE) {
        ets_key_areas_state = 0; /* as a reset clears it */
    }
    if (setjmp(power_cut) != 0) {
        return false;
    }
    work(context);
    return true;
}

void ets_host_age(void)
{
    ets_nor_age(&nor);
}

static void require(bool condition, const char *rule)
{
    if (!condition) {
        (void)fprintf(stderr, "host port: %s\n", rule);
        abort();
    }
}

static uint32_t address_of(ets_area area, uint32_t offset, size_t size, bool reading)
{
    require(area >= ETS_AREA_STATE || ets_key_area_in_reach(area, reading), "out of reach");
    require(area < ETS_AREA_OF(ETS_IMAGES, ETS_AREA_STATE), "no such area");
    require(area != ETS_AREA_BOOTLOADER || reading, "only stage 0 writes the bootloader");
    const ets_extent *extent = ets_extent_of(area);

    require(offset <= extent->size && size <= extent->size - offset, "outside its area");
    if (size > 1) {
        nor.device->counts.unfed += !fed;
        fed = false;
    }
    return extent->address + offset;
}

/* Is `number` one of the `count` from `first` on? */
static bool among(uint32_t number, uint32_t first, uint32_t count)
{
    return first != 0 && number >= first && number - first < count;
}

/* Counts an erase or a program, and says whether it is to be torn. */
static bool start_operation(void)
{
    const ets_host_troubles *troubles = &nor.device->troubles;
    const uint32_t number = ++nor.device->counts.operations;

    return number == troubles->cut_at || among(number, troubles->fail_at, troubles->fail_count);
}

static bool cutting(void)
{
    return nor.device->counts.operations == nor.device->troubles.cut_at;
}

static ets_status end_operation(ets_status status, bool torn)
{
    if (cutting()) {
        longjmp(power_cut, 1);
    }
    return torn && !nor.device->troubles.fail_silently ? ETS_ERR_FLASH : status;
}

const ets_geometry *ets_port_geometry(void)
{
    if (!ETS_SELF_UPDATE) {
        return &nor.device->geometry;
    }
    record.geometry = nor.device->geometry;
    return &record.geometry;
}

const ets_area_record *ets_port_more_areas(void)
{
    return (const void *)((const uint8_t *)ets_port_identity() + ETS_HOST_AREA_RECORD);
}

const void *ets_port_state(void)
{
    return &nor.flash[nor.device->geometry.area[ETS_AREA_STATE].address];
}

ets_status ets_port_read(ets_area area, uint32_t offset, void *out, size_t size)
{
    const ets_host_troubles *troubles = &nor.device->troubles;
    ets_host_counts *counts = &nor.device->counts;
    const uint32_t address = address_of(area, offset, size, true);

    if (among(++counts->reads, troubles->read_fail_at, troubles->read_fail_count)) {
        return ETS_ERR_FLASH;
    }
    ETS_TRY(ets_nor_read(&nor, address, out, size));
    if (area == ETS_AREA_SECONDARY && troubles->change_offset - offset < size &&
        among(++counts->changing_reads, troubles->change_at, troubles->change_count)) {
        ((uint8_t *)out)[troubles->change_offset - offset] ^= 0xff;
    }
    return ETS_OK;
}

ets_status ets_port_program(ets_area area, uint32_t offset, const void *data, size_t size)
{
    const uint32_t unit = nor.device->geometry.write_size;
    const uint32_t address = address_of(area, offset, size, false);

    require(size != 0 && size % unit == 0 && offset % unit == 0, "not whole write units");
    require((uintptr_t)data % 4 == 0, "unaligned data");
    return ets_host_program(address, data, size);
}

ets_status ets_host_program(uint32_t address, const void *data, size_t size)
{
    const bool torn = start_operation();
    const bool fading = cutting() && nor.device->troubles.fade;
    const ets_status status = ets_nor_program(&nor, address, data, size, torn && !fading);

    if (fading && status == ETS_OK) {
        ets_nor_weaken(&nor, address, size);
    }
    return end_operation(status, torn);
}

ets_status ets_port_erase(ets_area area, uint32_t offset)
{
    const uint32_t size = ets_extent_of(area)->sector_size;
    const uint32_t address = address_of(area, offset, size, false);

    require(offset % size == 0, "not the start of a sector");
    return ets_host_erase(address, size);
}

ets_status ets_host_erase(uint32_t address, uint32_t size)
{
    const bool torn = start_operation();
    nor.device->counts.erases++;
    ets_nor_erase(&nor, address, size, torn);
    return end_operation(ETS_OK, torn);
}

const void *ets_host_flash(uint32_t address)
{
    return &nor.flash[address];
}

const void *ets_port_identity(void)
{
    return &nor.flash[nor.device->geometry.area[ETS_AREA_IDENTITY].address];
}

/* The only way to the key, so counting these calls bounds the reads. */
const void *ets_port_key(void)
{
    nor.device->counts.key_reads++;
    return &nor.flash[nor.device->geometry.area[ETS_AREA_KEY].address];
}

ets_status ets_port_entropy(uint8_t *out, size_t size)
{
    const ets_host_troubles *troubles = &nor.device->troubles;

    for (size_t i = 0; i < size; i++) {
        switch (troubles->entropy) {
        case ETS_HOST_ENTROPY_GOOD:
            out[i] = (uint8_t)(ets_nor_random(&nor) >> 24);
            break;
        case ETS_HOST_ENTROPY_STUCK:
            out[i] = (uint8_t)troubles->seed;
            break;
        case ETS_HOST_ENTROPY_REPEATING:
            out[i] = (uint8_t)(entropy_position++ % 7 * 73 + troubles->seed);
            break;
        default:
            return ETS_ERR_ENTROPY;
        }
    }
    return ETS_OK;
}

void ets_port_feed_watchdog(void)
{
    fed = true;
}

void ets_port_log(const char *line)
{
    ets_host_counts *counts = &nor.device->counts;
    const size_t length = strlen(line);

    require(length < sizeof counts->log - counts->log_size, "the log is full");
    memcpy(&counts->log[counts->log_size], line, length + 1);
    counts->log_size += (uint32_t)length;
    counts->log[counts->log_size++] = '\n';
}
