from sign_update.cli import main

main(prog_name="sign-update")
