"""The `sign-update` process."""

import gc


def run() -> None:
    # Most commands end within a fraction of a second, of which a tenth would go to
    # searching the imported modules for cycles: as they load, and once more at exit.
    gc.set_threshold(100_000)
    from sign_update.cli import main

    try:
        main(prog_name="sign-update")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
