manifest:
  version: "0.13"

  self:
    path: etsboot

  projects:
    - name: zephyr
      url: https://github.com/zephyrproject-rtos/zephyr
      revision: v4.3.0
      import:
        name-allowlist:
          - cmsis_6
          - hal_nordic
          - hal_stm32
          - mbedtls # the application's Bluetooth and TLS; the core has its own, below
          - picolibc
          - zcbor

    - name: mcuboot
      url: https://github.com/mcu-tools/mcuboot
      revision: eecc3f7dab98fee2be213f7b6519a4ad37a65688 # v2.3.0
      path: bootloader/mcuboot

    # What the core compiles. These are plain source trees, not Zephyr modules.
    - name: etsboot-pqclean
      url: https://github.com/PQClean/PQClean
      revision: 3730b32aa50ba9e712592c1476bdd048f5f6ed7e
      path: modules/etsboot/pqclean

    - name: etsboot-mbedtls
      url: https://github.com/Mbed-TLS/mbedtls
      revision: 0bebf8b8c7f07abe3571ded48a11aa907a1ffb20 # 3.6.6
      path: modules/etsboot/mbedtls

    - name: etsboot-monocypher
      url: https://github.com/LoupVaillant/Monocypher
      revision: ab2b16dd619ad5f6979a4fbe69cfa324a6fcc35f # 4.0.3
      path: modules/etsboot/monocypher
