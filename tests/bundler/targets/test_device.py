"""Device profiles and TOML files."""

import pytest

import offbin
from offbin import Device


@pytest.fixture
def from_text(tmp_path):
    def from_text(text):
        (tmp_path / "d.toml").write_bytes(text.encode())
        return Device.named(tmp_path / "d.toml")

    return from_text


@pytest.mark.parametrize(
    ("name", "architecture", "targets"),
    [
        ("x86_64", "x86_64", ("spir64_x86_64", "spir64")),
        ("intel_cpu_spr", "intel_cpu_spr", ("spir64_x86_64", "spir64")),
        ("intel_gpu_pvc", "intel_gpu_pvc", ("spir64_gen", "spir64")),
        ("sm_90", "nvidia_gpu_sm_90", ("nvptx64",)),
        ("gfx90a:xnack+", "amd_gpu_gfx90a", ("amdgcn",)),
    ],
)
def test_named_profile(name, architecture, targets):
    device = Device.named(name)
    assert (device.architecture, device.targets) == (architecture, targets)


def test_cpu_profile_has_the_limits_that_the_runtime_reports():
    device = Device.named("x86_64")
    assert (device.sub_group_sizes, device.max_work_group_size) == ((4, 8, 16, 32, 64), 8192)


def test_no_profile_contradicts_itself():
    for device in Device.profiles():
        gpu = "gpu" in device.architecture
        assert (device.has("gpu"), device.has("cpu")) == (gpu, not gpu), device.name
        assert not device.aspects & device.lacks, device.name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fp16", None),
        ("not fp16", None),
        ("fp16 and gpu", None),
        ("fp16 and cpu", False),
        ("fp16 or gpu", True),
        ("fp16 or cpu", None),
    ],
)
def test_what_a_profile_does_not_know_stays_unknown(text, expected):
    device = Device("d", aspects=frozenset({"gpu"}), lacks=frozenset({"cpu"}))
    assert device.satisfies(offbin.parse_condition(text)) is expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("intel_gpu_pvx", "did you mean intel_gpu_pvc"),
        ("toaster", "offbin devices"),
        ("sm_90:xnack+", "xnack"),
        ("gfx90a:turbo", "turbo"),
    ],
)
def test_unknown_name_is_refused(name, message):
    with pytest.raises(offbin.UsageError, match=message):
        Device.named(name)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_aspect_list_of_a_file_is_complete(from_text, start, end):
    device = from_text(f'{start}architecture = "x86_64"{end}aspects = ["cpu", "fp64"]{end}')
    assert [device.has(name) for name in ("fp64", "fp16", "image")] == [True, False, False]


def test_file_takes_what_it_leaves_out_from_the_profile(from_text):
    device = from_text('architecture = "x86_64"\nsub_group_sizes = [8]')
    assert (device.sub_group_sizes, device.max_work_group_size) == ((8,), 8192)


def test_file_of_unknown_architecture_has_no_limits_guessed(from_text):
    device = from_text('architecture = "unknown"\naspects = ["accelerator"]')
    assert (device.sub_group_sizes, device.max_work_group_size) == (None, None)
    assert device.targets == ("spir64_fpga", "spir64")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("architecture = ", "Invalid"),
        ('aspects = ["cpu"]', "architecture is missing"),
        ('architecture = "unknown"', "aspects is missing"),
        ('architecture = "z80"', "z80"),
        ('architecture = "x86_64"\naspect = ["cpu"]', "did you mean aspects"),
        ('architecture = "x86_64"\naspects = ["fp46"]', "fp46"),
        ('architecture = "x86_64"\naspects = "cpu"', "list"),
        ('architecture = "x86_64"\nmax_work_group_size = true', "number"),
    ],
)
def test_bad_file_is_refused(from_text, text, message):
    with pytest.raises(offbin.FormatError, match=rf"d\.toml: .*{message}"):
        from_text(text)


@pytest.mark.parametrize("text", ['aspects = ["cpu"]\nlacks = ["cpu"]', "max_work_group_size = -1"])
def test_impossible_device_is_refused(tmp_path, text):
    (tmp_path / "d.toml").write_text(f'architecture = "x86_64"\n{text}')
    with pytest.raises(offbin.FormatError):
        offbin.Device.named(tmp_path / "d.toml")
