from etslab.sign_speed import sign_speeds


def test_the_comparison_with_imgtool_runs():
    """It checks each package that it times. The times are `make bench`'s to judge."""
    assert sign_speeds(runs=1, hex_size=4096).keys() == {"bin", "hex"}
