"""`approxnn selftest`. The unit tests run its cases on every device."""

from markers import slow_if_sanitized


@slow_if_sanitized
def test_a_named_device_alone_is_compared_with_the_reference(approxnn):
    result = approxnn.json("selftest", "--device", "cpu:portable")
    (device,) = result["devices"]
    assert (result["passed"], device["device"], device["failed"]) == (True, "cpu:portable", 0)
    assert device["passed"] > 0
