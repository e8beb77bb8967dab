import pytest

from offbin.formats.offload import bundle_id

AMD = "amdgcn-amd-amdhsa"


@pytest.mark.parametrize(
    ("text", "triple", "target_id"),
    [
        (f"hipv4-{AMD}--gfx90a:sramecc+:xnack-", AMD, "gfx90a:sramecc+:xnack-"),
        (f"hip-{AMD}-gfx906", AMD, "gfx906"),
        (f"hip-{AMD}-gfx9-4-generic", AMD, "gfx9-4-generic"),
        (f"hipv4-{AMD}--gfx9999", AMD, "gfx9999"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", "spirv64-amd-amdhsa", "amdgcnspirv"),
        ("hip-spirv64----generic", "spirv64", "generic"),
        ("openmp-nvptx64-nvidia-cuda-unknown-sm_70", "nvptx64-nvidia-cuda-unknown", "sm_70"),
        ("sycl-nvptx64-nvidia-cuda-sm_50", "nvptx64-nvidia-cuda", "sm_50"),
        ("sycl-spir64-unknown-unknown", "spir64-unknown-unknown", ""),
        ("host-x86_64-unknown-linux--", "x86_64-unknown-linux", ""),
        ("host-x86_64-pc-linux-gnu-", "x86_64-pc-linux-gnu", ""),
    ],
)
def test_ids_of_every_era(text, triple, target_id):
    assert bundle_id.parse(text) == (text, text.split("-")[0], triple, target_id)


@pytest.mark.parametrize(
    ("entry", "request_", "served"),
    [
        (f"hip-{AMD}-gfx906", f"hipv4-{AMD}--gfx906:xnack-", True),
        (f"hip-{AMD}-gfx906", f"hip-{AMD}-gfx1030", False),
        (f"hip-{AMD}--gfx90a:xnack+", f"hip-{AMD}--gfx90a", False),
        ("host-x86_64-unknown-linux-gnu-", "host-x86_64-conda-linux-gnu", True),
        ("host-x86_64-unknown-linux-gnu-", "host-x86_64-pc-linux-gnu", False),
        ("sycl-spir64-unknown-unknown-sycldevice", "sycl-spir64-unknown-unknown", True),
        ("sycl-spir64_gen-unknown-unknown", "sycl-spir64-unknown-unknown", False),
    ],
)
def test_which_entry_serves_a_request(entry, request_, served):
    assert bundle_id.serves(bundle_id.parse(entry), bundle_id.parse(request_)) is served
