"""Builds that `offbin cc` refuses, each with its cause."""

from support.workshop import CORPUS, OWN


def test_colliding_architecture_is_refused(shop):
    def stock(*arguments):
        shop.run("icpx", "-fsycl", *arguments)

    message = shop.refusal(shop.once(CORPUS / "chain.cpp", make=stock))
    assert "cannot tell x86_64 from intel_gpu_bdw from intel_gpu_tgllp" in message


def test_new_driver_is_refused(shop):
    assert "--offload-new-driver" in shop.refusal("--offload-new-driver", CORPUS / "chain.cpp")


def test_esimd_is_refused(shop):
    assert "not supported in ESIMD context" in shop.refusal(OWN / "esimd.cpp")


def test_sanitizer_is_refused(shop):
    message = shop.refusal("-Xarch_device", "-fsanitize=address", CORPUS / "chain.cpp")
    assert "the address sanitizer, which cannot go with conditional calls" in message


def test_target_that_names_no_device_is_refused(shop):
    message = shop.refusal("-fsycl-targets=spir64_gen", CORPUS / "chain.cpp")
    assert "cannot be settled for spir64_gen" in message


def test_unknown_runtime_is_refused(shop, app):
    (folder := app.parent / "sycl").mkdir()
    version = (shop.prefix / "include/sycl/version.hpp").read_text()
    (folder / "version.hpp").write_text(version.replace("MAJOR_VERSION 8", "MAJOR_VERSION 10"))
    env = {"CPATH": str(app.parent), "OFFBIN_CACHE": str(app.with_name("cache"))}
    result = shop.cc(shop.compiled("chain", "-O2"), "-o", app, env=env, check=False)
    assert "add-on images need libsycl.so.8 or .so.9" in result.stderr
    assert not app.exists()
