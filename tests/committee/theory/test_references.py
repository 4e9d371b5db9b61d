"""The theory against values from independent calculations."""

import numpy as np
import pytest
from problems import AR_HEBB, SGD, ar_hebb_problem, case_name, sgd_problem

import tutelage as tl


def assert_drift(drift, expected, allowed):
    """Within the reference's uncertainty, plus the method's own if it has one."""
    for name, values in expected.items():
        own = drift.get(f"{name}_uncertainty", np.zeros(())).item()
        assert (abs(drift[name].values - values) <= allowed.get(name, allowed[""]) + own).all()
        assert own < 0.01


@pytest.mark.parametrize("case", AR_HEBB["cases"], ids=case_name)
def test_ar_hebb_drifts(case):
    drift = tl.drift(ar_hebb_problem(case))
    is_exact = case["activation"] == "sign" or (case["activation"], case["feedback"]) == (
        "erf",
        "HI",
    )
    assert drift.method == ("exact" if is_exact else "general")
    expected = {"error": case["eps_g"], "dQ": case["dQ_dalpha"], "dR": case["dR_dalpha"]}
    assert_drift(drift, expected, {"": case["uncertainty"]})


@pytest.mark.parametrize("case", AR_HEBB["trajectories"], ids=case_name)
def test_ar_hebb_trajectories(case):
    theory = tl.solve(ar_hebb_problem(case), times=case["alpha"])
    for name, key in [("error", "eps_g"), ("Q", "Q"), ("R", "R")]:
        assert theory[name].values == pytest.approx(np.array(case[key]), rel=case["uncertainty"])


@pytest.mark.parametrize("case", SGD["states"], ids=case_name)
def test_sgd_drifts(case):
    drift = tl.drift(sgd_problem(case))
    assert drift.method == "exact"
    expected = {"error": case["eg"], "dR": case["dR"], "d_output_weights": case.get("dv", 0)}
    allowed = {"": 1e-13}
    if "dQ" in case:
        expected["dQ"] = case["dQ"]
    else:
        expected["dQ"] = np.add(case["dQ_order_eta"], case["dQ_order_eta2_mc"])
        allowed["dQ"] = 5 * np.array(case["dQ_order_eta2_stderr"])
        assert (abs(drift.dQ.values - case["dQ_order_eta"]) > allowed["dQ"]).any()
    assert_drift(drift, expected, allowed)


@pytest.mark.parametrize("case", SGD["trajectories"], ids=case_name)
def test_sgd_trajectories(case):
    theory = tl.solve(sgd_problem(case), times=case["alpha"])
    for name, key in [("error", "eg"), ("Q", "Q"), ("R", "R")]:
        assert theory[name].values == pytest.approx(np.array(case[key]), abs=1e-9)
    assert theory.error[-1] < case["eg_abs_floor"]
