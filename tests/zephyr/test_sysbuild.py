"""The decisions of zephyr/sysbuild, in CMake's script mode."""

import subprocess

import pytest

from etslab.build import ROOT

PRELUDE = f"""
cmake_minimum_required(VERSION 3.20)
set(ZEPHYR_ETSBOOT_MODULE_DIR "{ROOT}")
set(DEFAULT_IMAGE app)
function(sysbuild_get out)
  set(${{out}} "${{CONFIG_${{out}}}}" PARENT_SCOPE)
endfunction()
foreach(part map images opt_ins options)
  include("{ROOT}/zephyr/sysbuild/${{part}}.cmake")
endforeach()
"""


@pytest.fixture
def cmake(tmp_path):
    def run(script, **variables):
        """Returns whether the script passed, and what it said."""
        (tmp_path / "script.cmake").write_text(PRELUDE + script)
        given = [f"-D{name}={value}" for name, value in ({"APP_DIR": tmp_path} | variables).items()]
        command = ["cmake", *given, "-P", tmp_path / "script.cmake"]
        result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
        return result.returncode == 0, " ".join(result.stderr.split())

    return run


@pytest.mark.parametrize(
    ("zephyr", "mcuboot", "passes", "words"),
    [
        ("4.3", "2.3", True, ""),
        ("4.3", "2.4", False, "which needs Zephyr 4.4"),
        ("4.4", "2.4", True, "never been built"),
        ("4.30", "2.3", True, "but this workspace has Zephyr 4.30 and MCUboot 2.3"),
        ("4.3", None, True, "MCUboot unknown"),
    ],
)
def test_a_version_that_is_not_known_gets_a_message(
    cmake, tmp_path, zephyr, mcuboot, passes, words
):
    (tmp_path / "boot/zephyr").mkdir(parents=True)
    for name, version in (("VERSION", zephyr), ("boot/zephyr/VERSION", mcuboot)):
        if version:
            text = "VERSION_MAJOR = {}\nVERSION_MINOR = {}\n".format(*version.split("."))
            (tmp_path / name).write_text(text)
    passed, said = cmake(
        f'include("{ROOT}/zephyr/sysbuild/versions.cmake")',
        ZEPHYR_BASE=tmp_path,
        ZEPHYR_MCUBOOT_MODULE_DIR=tmp_path,
    )
    assert (passed, words in said, bool(said)) == (passes, True, bool(words))


@pytest.mark.parametrize(
    ("given", "lent", "returned"),
    [
        ({}, "first;last", ""),
        ({"app_FILES": "theirs"}, "first;theirs;last", "theirs"),
        ({"FILES": "plain"}, "first;plain;last", ""),
    ],
)
def test_the_users_files_and_ours_both_reach_the_image(cmake, given, lent, returned):
    script = """
        etsboot_lend_files(app FILES BEFORE first AFTER last)
        message("<$CACHE{app_FILES}>")
        etsboot_return_variables()
        message("<$CACHE{app_FILES}>")
    """
    assert cmake(script, **given) == (True, f"<{lent}> <{returned}>")


@pytest.mark.parametrize(
    ("board", "name", "folder"),
    [
        ("nrf52840dk", "nrf52840dk", ROOT / "boards/nrf52840dk"),
        ("nrf52840dk", "nrf52840dk-compact", ROOT / "boards/nrf52840dk-compact"),
        ("nrf52840dk", "nrf52840dk-large", ROOT / "zephyr/maps/nrf52840dk-large"),
        ("nrf52840dk", "", ""),
        ("frdm_k64f", "frdm_k64f", ""),
        ("nrf52840dk-qspi", "nrf52840dk-qspi", ""),  # a folder added later changes no board's map
    ],
)
def test_only_the_released_boards_have_a_folder_by_default(cmake, board, name, folder):
    script = 'etsboot_board_folder(folder)\nmessage("<${folder}>")'
    assert cmake(script, BOARD=board, SB_CONFIG_ETSBOOT_BOARD=name) == (True, f"<{folder}>")


@pytest.mark.parametrize(
    ("chip", "folder", "trusted"),
    [("y", None, True), ("", None, False), ("y", False, False), ("", True, True)],
    ids=["the chip's lock", "no lock", "a folder's lock that misses it", "one that covers it"],
)
def test_the_state_area_is_trusted_only_where_it_is_locked(cmake, chip, folder, trusted):
    script = """
        function(set_config_bool image name value)
          if(value)
            message("${name}")
          endif()
        endfunction()
        foreach(kind int string)
          function(set_config_${kind})
          endfunction()
        endforeach()
        etsboot_configure_image(app)
    """
    asked = {f"SB_CONFIG_ETSBOOT_{name}": "y" for name in ("QUICK_BOOT", "ADD_TRUST")}
    lock = {"ETSMAP_HAS_LOCK": folder is not None, "ETSMAP_LOCKS_STATE": bool(folder)}
    passed, said = cmake(script, SB_CONFIG_ETSBOOT_CHIP_LOCKS_STATE=chip, **asked, **lock)
    assert (passed, "QUICK_BOOT" in said, "ADD_TRUST" in said) == (True, trusted, trusted)


def test_a_misspelt_folder_does_not_fall_back_on_a_plan(cmake):
    passed, said = cmake("etsboot_board_folder(out)", BOARD="dk", SB_CONFIG_ETSBOOT_BOARD="dk-x")
    assert not passed
    assert "has no board 'dk-x'" in said


@pytest.mark.parametrize(
    ("chip", "options", "asked"),
    [
        (["CHIP_LOCK", "MEASURED_MASKING"], [], []),
        (["MEASURED_MASKING"], [], ["UNLOCKED_KEY"]),
        (["CHIP_LOCK"], [], ["UNMEASURED_MASKING"]),
        ([], [], ["UNLOCKED_KEY", "UNMEASURED_MASKING"]),
        ([], ["ALLOW_UNLOCKED_KEY"], ["UNMEASURED_MASKING"]),
        ([], ["ALLOW_UNLOCKED_KEY", "ALLOW_UNMEASURED_MASKING"], []),
        ([], ["NO_KEM"], []),
    ],
)
def test_a_weaker_chip_needs_an_opt_in_for_each_weakness(cmake, chip, options, asked):
    variables = {f"CONFIG_ETSBOOT_{name}": "y" for name in chip}
    variables |= {f"SB_CONFIG_ETSBOOT_{name}": "y" for name in options}
    passed, said = cmake("etsboot_check_opt_ins()", SB_CONFIG_ETSBOOT_BOARD="", **variables)
    assert passed == (not asked)
    assert [name for name in ("UNLOCKED_KEY", "UNMEASURED_MASKING") if name in said] == asked


@pytest.mark.parametrize(
    ("name", "drivers", "passes"),
    [
        ("stm32f4_disco", ROOT / "boards/stm32f4_disco", True),
        ("mine", ROOT / "boards/stm32f4_disco", False),
        ("mine", "mine", True),
    ],
    ids=["released", "like one with an empty lock", "own lock"],
)
def test_our_empty_locks_excuse_no_new_folder(cmake, tmp_path, name, drivers, passes):
    (tmp_path / "mine").mkdir()
    for file in ("board.toml", "lock.c"):
        (tmp_path / "mine" / file).touch()
    passed, said = cmake(
        "etsboot_check_opt_ins()",
        BOARD="stm32f4_disco",
        SB_CONFIG_ETSBOOT_BOARD=name,
        CONFIG_ETSBOOT_BOARD_FOLDER=tmp_path / drivers,
        CONFIG_ETSBOOT_MEASURED_MASKING="y",
    )
    assert (passed, "UNLOCKED_KEY" in said) == (passes, not passes)


@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ("SELF_UPDATE CHIP_NRF52 CHIP_HAS_LOCK KEY_ON_DEVICE", None),
        ("FORMAT_2 DELTAS SIGN_FORMAT_2 COMPRESS DELTA_FROM DEVICE_KEY", None),
        ("SELF_UPDATE CHIP_NRF52", "SELF_UPDATE"),
        ("SELF_UPDATE CHIP_HAS_LOCK", "SELF_UPDATE"),
        ("KEY_ON_DEVICE NO_KEM", "KEY_ON_DEVICE"),
        ("KEY_ON_DEVICE DEVICE_KEY", "DEVICE_KEY"),
        ("SIGN_FORMAT_2", "SIGN_FORMAT_2"),
        ("SIGN_FORMAT_2 COMPRESS", "COMPRESS"),
        ("FORMAT_2 DELTA_FROM", "DELTA_FROM"),
    ],
)
def test_an_option_that_cannot_take_effect_stops_the_build(cmake, options, refused):
    variables = {f"SB_CONFIG_ETSBOOT_{name}": "y" for name in options.split()}
    passed, said = cmake("etsboot_check_options()", **variables)
    assert passed == (not refused)
    assert passed or f"etsboot: SB_CONFIG_ETSBOOT_{refused} " in said
