/* The nRF52840's peripherals. The console is the DK's virtual COM port: 115200 baud, 8N1. */
#include "board.h"
#include "cortex_m.h"
#include "map.h"

#define UICR_APPROTECT ETS_REGISTER(0x10001208)
#define APPROTECT_DISABLE ETS_REGISTER(0x40000558)

#define GPIO_OUTSET ETS_REGISTER(0x50000508)
#define GPIO_DIRSET ETS_REGISTER(0x50000518)
#define GPIO_DIRCLR ETS_REGISTER(0x5000051c)

#define UART_STARTTX ETS_REGISTER(0x40002008)
#define UART_STOPTX ETS_REGISTER(0x4000200c)
#define UART_TXDRDY ETS_REGISTER(0x4000211c)
#define UART_ENABLE ETS_REGISTER(0x40002500)
#define UART_PSEL_TXD ETS_REGISTER(0x4000250c)
#define UART_TXD ETS_REGISTER(0x4000251c)
#define UART_BAUDRATE ETS_REGISTER(0x40002524)
#define UART_ENABLED 4U
#define UART_115200 0x01d7e000U
#define UART_TX_PIN 6U
#define PIN_DISCONNECTED 0xffffffffU

#define WDT_START ETS_REGISTER(0x40010000)
#define WDT_RUNSTATUS ETS_REGISTER(0x40010400)
#define WDT_CRV ETS_REGISTER(0x40010504)
#define WDT_RR(channel) ETS_REGISTER(0x40010600 + 4 * (channel))
#define WDT_CHANNELS 8U
#define WDT_RELOAD 0x6e524635U
#define WDT_HZ 32768U

#define NVMC_READY ETS_REGISTER(0x4001e400)
#define NVMC_CONFIG ETS_REGISTER(0x4001e504)
#define NVMC_ERASEPAGE ETS_REGISTER(0x4001e508)
#define NVMC_ICACHECNF ETS_REGISTER(0x4001e540)
#define NVMC_READ_ONLY 0U
#define NVMC_WRITE 1U
#define NVMC_ERASE 2U

/* What lock.c needs of the map. */
#define LOCKABLE(name)                                                               \
    _Static_assert((ETS_MAP_##name##_ADDRESS | ETS_MAP_##name##_SIZE) % 4096 == 0 && \
                       ETS_MAP_##name##_SIZE <= 512 * 1024,                          \
                   "the ACL locks whole pages, up to 512 KiB: " #name)
LOCKABLE(KEY);
LOCKABLE(STATE);
LOCKABLE(IDENTITY);
LOCKABLE(BOOTLOADER);
_Static_assert(ETS_MAP_BOOTLOADER_ADDRESS == 0 &&
                   ETS_MAP_BOOTLOADER_SIZE == ETS_MAP_IDENTITY_ADDRESS,
               "the identity must follow the bootloader");
#define FOLLOWS(name, before)                                                                   \
    _Static_assert(ETS_MAP_##name##_ADDRESS == ETS_MAP_##before##_ADDRESS + ETS_MAP_STATE_SIZE, \
                   "one lock covers the state areas, so each must follow the last: " #name)
#ifdef ETS_MAP_STATE1_ADDRESS
FOLLOWS(STATE1, STATE);
#endif
#ifdef ETS_MAP_STATE2_ADDRESS
FOLLOWS(STATE2, STATE1);
#endif
#ifdef ETS_MAP_STATE3_ADDRESS
FOLLOWS(STATE3, STATE2);
#endif

void ets_board_start(void)
{
    /* From revision 3 on, the debug port opens only if the firmware agrees with the UICR. */
    APPROTECT_DISABLE = UICR_APPROTECT;
    NVMC_ICACHECNF = 1;

    GPIO_OUTSET = 1U << UART_TX_PIN;
    GPIO_DIRSET = 1U << UART_TX_PIN;
    UART_PSEL_TXD = UART_TX_PIN;
    UART_BAUDRATE = UART_115200;
    UART_ENABLE = UART_ENABLED;
    UART_STARTTX = 1;
}

void ets_board_stop(void)
{
    UART_STOPTX = 1;
    UART_ENABLE = 0;
    UART_PSEL_TXD = PIN_DISCONNECTED;
    GPIO_DIRCLR = 1U << UART_TX_PIN;
    NVMC_ICACHECNF = 0;
}

void ets_board_put(char byte)
{
    UART_TXD = (uint8_t)byte;
    while (UART_TXDRDY == 0) {
    }
    UART_TXDRDY = 0;
}

static inline __attribute__((always_inline)) void await_flash(void)
{
    while (NVMC_READY == 0) {
    }
}

static void set_flash_mode(uint32_t mode)
{
    NVMC_CONFIG = mode;
    ets_barrier();
}

ets_status ets_board_program(uint32_t address, const void *data, size_t size)
{
    volatile uint32_t *to = (volatile uint32_t *)address;
    const uint32_t *from = data;
    const uint32_t *const end = from + size / 4;
    if (from == end) {
        return ETS_OK;
    }
    set_flash_mode(NVMC_WRITE);
    do {
        *to++ = *from++;
        __asm__ volatile("dmb"); /* the store must reach the controller before the poll does */
        await_flash();
    } while (from < end);
    set_flash_mode(NVMC_READ_ONLY);
    return ETS_OK;
}

ets_status ets_board_erase(uint32_t address)
{
    set_flash_mode(NVMC_ERASE);
    NVMC_ERASEPAGE = address;
    await_flash();
    set_flash_mode(NVMC_READ_ONLY);
    return ETS_OK;
}

/* After a reset, channel 0 is enabled and the count goes on while the CPU sleeps. */
void ets_board_start_watchdog(void)
{
    if (WDT_RUNSTATUS == 0) {
        WDT_CRV = ETS_TRIAL_WATCHDOG * WDT_HZ;
        WDT_START = 1;
    }
}

/* The watchdog outlives a soft reset, with whichever channels the application enabled. */
void ets_port_feed_watchdog(void)
{
    if (WDT_RUNSTATUS != 0) {
        for (uint32_t channel = 0; channel < WDT_CHANNELS; channel++) {
            WDT_RR(channel) = WDT_RELOAD;
        }
    }
}
