"""Devices as people type them: `9.0+PTX`, `SM_90`, `H100`, `MI300X`, a whole HIP target id."""

import re

PTX_SUFFIX = "+ptx"
# From the vendors' tables of compute capabilities, LLVM's AMDGPUUsage, and ocloc's acronyms.
_PRODUCTS = {
    "sm_37": "K80",
    "sm_52": "M40 M60",
    "sm_60": "P100",
    "sm_61": "P4 P40 GTX1050 GTX1060 GTX1070 GTX1080",
    "sm_70": "V100",
    "sm_72": "Xavier",
    "sm_75": "T4 GTX1650 GTX1660 RTX2060 RTX2070 RTX2080",
    "sm_80": "A100 A30 A800",
    "sm_86": "A2 A10 A10G A16 A40 RTX3050 RTX3060 RTX3070 RTX3080 RTX3090 RTXA5000 RTXA6000",
    "sm_87": "Orin",
    "sm_89": "L4 L20 L40 L40S RTX4050 RTX4060 RTX4070 RTX4080 RTX4090",
    "sm_90": "H20 H100 H200 H800 GH200",
    "sm_100": "B200 GB200",
    "sm_103": "B300 GB300",
    "sm_110": "Thor",
    "sm_120": "RTX5050 RTX5060 RTX5070 RTX5080 RTX5090",
    "sm_121": "GB10",
    "gfx900": "MI25",
    "gfx906": "MI50 MI60",
    "gfx908": "MI100",
    "gfx90a": "MI210 MI250 MI250X",
    "gfx942": "MI300A MI300X MI308X MI325X",
    "gfx950": "MI350X MI355X",
    "gfx1030": "RX6800 RX6900 RX6950",
    "gfx1100": "RX7900",
    "gfx1101": "RX7700 RX7800",
    "gfx1102": "RX7600",
    "gfx1200": "RX9060",
    "gfx1201": "RX9070",
    "pvc": "Max1100 Max1550",
    "acm_g10": "A750 A770 Flex170",
    "acm_g11": "A380 Flex140",
    "bmg_g21": "B570 B580",
}
PRODUCTS = {name: device for device, names in _PRODUCTS.items() for name in names.split()}
_BY_PRODUCT = {name.lower(): device for name, device in PRODUCTS.items()}
# The words around a model's name that do not change its architecture.
_BRANDS = r"nvidia|geforce|tesla|jetson|amd|instinct|radeon|intel|arc"
_VARIANTS = r"ti|super|xtx?|gre|pcie|sxm\d?|nvl|hbm\de?|\d+gb"
_CUDA = (
    r"(?:(?:sm|compute)[_-]?)?(?:([1-9]|1[0-9])\.([0-9])|([0-9]{2,3}))([af]?)(?:-real|-virtual)?"
)
_HIP_TRIPLE = r"(?:hip(?:v4)?-)?amdgcn-amd-amdhsa-(?:unknown)?-"


def usual_name(typed: str) -> str:
    """Return a device's name as compilers spell it, or else the name in lower case."""
    name = typed.strip().lower().removesuffix(PTX_SUFFIX)
    if cuda := re.fullmatch(_CUDA, name):
        return "sm_" + "".join(filter(None, cuda.groups()))
    words = re.split(r"[\s_-]+", name)
    model = "".join(word for word in words if not re.fullmatch(f"{_BRANDS}|{_VARIANTS}", word))
    return _BY_PRODUCT.get(model) or re.sub(f"^{_HIP_TRIPLE}", "", name)
