/* Advertises the SMP service whenever nobody is connected. */
#include <zephyr/bluetooth/bluetooth.h>
#include <zephyr/bluetooth/conn.h>
#include <zephyr/kernel.h>
#include <zephyr/mgmt/mcumgr/transport/smp_bt.h>

#include "example.h"

static const struct bt_data service[] = {
    BT_DATA_BYTES(BT_DATA_FLAGS, BT_LE_AD_GENERAL | BT_LE_AD_NO_BREDR),
    BT_DATA_BYTES(BT_DATA_UUID128_ALL, SMP_BT_SVC_UUID_VAL),
};
static const struct bt_data name[] = {
    BT_DATA(BT_DATA_NAME_COMPLETE, CONFIG_BT_DEVICE_NAME, sizeof CONFIG_BT_DEVICE_NAME - 1),
};

static int advertise(void)
{
    return bt_le_adv_start(BT_LE_ADV_CONN_FAST_2, service, ARRAY_SIZE(service), name,
                           ARRAY_SIZE(name));
}

static void keep_trying(struct k_work *work)
{
    const int error = advertise();

    if (error != 0 && error != -EALREADY) {
        k_work_schedule(k_work_delayable_from_work(work), K_SECONDS(1));
    }
}

static K_WORK_DELAYABLE_DEFINE(restart, keep_trying);

static void on_connection_freed(void)
{
    k_work_schedule(&restart, K_NO_WAIT);
}

BT_CONN_CB_DEFINE(connection_callbacks) = {.recycled = on_connection_freed};

int start_bluetooth(void)
{
    const int error = bt_enable(NULL);

    return error != 0 ? error : advertise();
}
