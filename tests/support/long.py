"""The tests that `make test` leaves out, to keep CI short."""

LONG = (
    "test_bench.py::test_counts_and_sizes",
    "test_tuned.py::test_short_leakage_test",
    "test_every_changed_byte[ml-dsa",
    "test_every_truncation[ml-dsa",
    "test_agrees_with_pqclean[kernels-ml-dsa-44",
    "test_agrees_with_pqclean[kernels-ml-dsa-87",
    "test_key_window.py::test_no_single_fault_leaves_a_share",
    "test_no_fault_in_a_genuine_update_is_a_hit[install-ets",
    "test_no_fault_in_a_genuine_update_is_a_hit[resumed",
    "test_faults.py::test_the_first_release_has_its_known_defects",
    "test_faults.py::test_the_small_sha256_hashes",
    "fleet/test_kills.py",
    "test_a_sabotaged_core_fails_the_campaign[mailbox",
    "test_a_sabotaged_core_fails_the_campaign[set",
    "test_power_cuts.py::test_one_case_compacts",
    "test_schemes.py::test_the_cortex_m4_gives_the_same_bytes",
    "test_campaign.py::test_a_second_order_leak_at_three_shares",
    "test_campaign.py::test_the_first_releases_wipes",
    "oracles/test_controls.py",
    "test_hybrid_refuses_either_half_alone[p256",
    "test_resuming.py::test_every_flash_operation_torn",
    "test_handover.py::test_no_single_fault_does_harm",
    "test_updates.py::test_a_cut_and_a_cut_of_the_recovery",
)
"""Each is a part of a test's id."""
