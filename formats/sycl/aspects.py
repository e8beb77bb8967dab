"""The numbers of `sycl::aspect` (sycl/include/sycl/info/aspects.def).

From 25 up, they differ between the SYCL ABIs.
"""

from ..base.errors import FormatError, UnsupportedError, suggestion

# In numerical order; "-" is a number that is not in use.
_SHARED = """
    host cpu gpu accelerator custom fp16 fp64 int64_base_atomics int64_extended_atomics image
    online_compiler online_linker queue_profiling usm_device_allocations usm_host_allocations
    usm_shared_allocations usm_restricted_shared_allocations usm_system_allocations
    ext_intel_pci_address ext_intel_gpu_eu_count ext_intel_gpu_eu_simd_width
    ext_intel_gpu_slices ext_intel_gpu_subslices_per_slice ext_intel_gpu_eu_count_per_subslice
    ext_intel_max_mem_bandwidth
"""
_DPCPP_2025 = """
    ext_intel_mem_channel usm_atomic_host_allocations usm_atomic_shared_allocations atomic64
    ext_intel_device_info_uuid ext_oneapi_srgb ext_oneapi_native_assert host_debuggable
    ext_intel_gpu_hw_threads_per_eu ext_oneapi_cuda_async_barrier - ext_intel_free_memory
    ext_intel_device_id ext_intel_memory_clock_rate ext_intel_memory_bus_width emulated
    ext_intel_legacy_image ext_oneapi_bindless_images ext_oneapi_bindless_images_shared_usm
    ext_oneapi_bindless_images_1d_usm ext_oneapi_bindless_images_2d_usm
    ext_oneapi_external_memory_import - ext_oneapi_external_semaphore_import - ext_oneapi_mipmap
    ext_oneapi_mipmap_anisotropy ext_oneapi_mipmap_level_reference ext_intel_esimd
    ext_oneapi_ballot_group ext_oneapi_fixed_size_group ext_oneapi_opportunistic_group
    ext_oneapi_tangle_group ext_intel_matrix ext_oneapi_is_composite ext_oneapi_is_component
    ext_oneapi_graph ext_intel_fpga_task_sequence ext_oneapi_limited_graph
    ext_oneapi_private_alloca ext_oneapi_cubemap ext_oneapi_cubemap_seamless_filtering
    ext_oneapi_bindless_sampled_image_fetch_1d_usm ext_oneapi_bindless_sampled_image_fetch_1d
    ext_oneapi_bindless_sampled_image_fetch_2d_usm ext_oneapi_bindless_sampled_image_fetch_2d -
    ext_oneapi_bindless_sampled_image_fetch_3d ext_oneapi_queue_profiling_tag
    ext_oneapi_virtual_mem ext_oneapi_cuda_cluster_group ext_oneapi_image_array
    ext_oneapi_unique_addressing_per_dim ext_oneapi_bindless_images_sample_1d_usm
    ext_oneapi_bindless_images_sample_2d_usm ext_oneapi_atomic16 ext_oneapi_virtual_functions
    ext_intel_spill_memory_size ext_oneapi_bindless_images_gather
    ext_intel_current_clock_throttle_reasons ext_intel_fan_speed ext_intel_power_limits
    ext_oneapi_async_memory_alloc ext_intel_device_info_luid ext_intel_device_info_node_mask
    ext_oneapi_exportable_device_mem
"""
_DPCPP_2026 = """
    usm_atomic_host_allocations usm_atomic_shared_allocations atomic64
    ext_intel_device_info_uuid ext_oneapi_srgb ext_oneapi_native_assert host_debuggable
    ext_intel_gpu_hw_threads_per_eu ext_oneapi_cuda_async_barrier ext_intel_free_memory
    ext_intel_device_id ext_intel_memory_clock_rate ext_intel_memory_bus_width emulated
    ext_intel_legacy_image ext_oneapi_bindless_images ext_oneapi_bindless_images_shared_usm
    ext_oneapi_bindless_images_1d_usm ext_oneapi_bindless_images_2d_usm
    ext_oneapi_external_memory_import ext_oneapi_external_semaphore_import ext_oneapi_mipmap
    ext_oneapi_mipmap_anisotropy ext_oneapi_mipmap_level_reference ext_intel_esimd
    ext_oneapi_fragment ext_oneapi_chunk ext_oneapi_tangle ext_intel_matrix
    ext_oneapi_is_composite ext_oneapi_is_component ext_oneapi_graph ext_oneapi_limited_graph
    ext_oneapi_private_alloca ext_oneapi_cubemap ext_oneapi_cubemap_seamless_filtering
    ext_oneapi_bindless_sampled_image_fetch_1d_usm ext_oneapi_bindless_sampled_image_fetch_1d
    ext_oneapi_bindless_sampled_image_fetch_2d_usm ext_oneapi_bindless_sampled_image_fetch_2d
    ext_oneapi_bindless_sampled_image_fetch_3d ext_oneapi_queue_profiling_tag
    ext_oneapi_virtual_mem ext_oneapi_cuda_cluster_group ext_oneapi_image_array
    ext_oneapi_unique_addressing_per_dim ext_oneapi_bindless_images_sample_1d_usm
    ext_oneapi_bindless_images_sample_2d_usm ext_oneapi_atomic16 ext_oneapi_virtual_functions
    ext_intel_spill_memory_size ext_oneapi_bindless_images_gather
    ext_intel_current_clock_throttle_reasons ext_intel_fan_speed ext_intel_power_limits
    ext_oneapi_async_memory_alloc ext_intel_device_info_luid ext_intel_device_info_node_mask
    ext_oneapi_exportable_device_mem ext_oneapi_clock_sub_group ext_oneapi_clock_work_group
    ext_oneapi_clock_device ext_oneapi_is_integrated_gpu ext_oneapi_ipc_memory
    ext_oneapi_device_wait ext_intel_xe_stack_count ext_intel_xe_regions_per_stack
    ext_intel_xe_clusters_per_region ext_intel_xe_cores_per_cluster ext_intel_eus_per_xe_core
    ext_intel_max_lanes_per_hw_thread ext_oneapi_ipc_physical_memory
    ext_oneapi_register_host_memory ext_oneapi_per_event_profiling ext_oneapi_ipc_event
"""

_NAMES = {
    abi: {number: name for number, name in enumerate((_SHARED + own).split()) if name != "-"}
    for abi, own in ((8, _DPCPP_2025), (9, _DPCPP_2026))
}
_NUMBERS = {abi: {name: n for n, name in names.items()} for abi, names in _NAMES.items()}
KNOWN = frozenset(name for numbers in _NUMBERS.values() for name in numbers)
_UNNAMED = "aspect_"


def name_of(number: int, abi: int | None) -> str:
    """Return an aspect's name.

    That is `aspect_<number>` if it has none, or if the name depends on an ABI that is not known.
    """
    names = {table.get(number) for key, table in _NAMES.items() if abi in (key, None)}
    return (names.pop() if len(names) == 1 else None) or f"{_UNNAMED}{number}"


def meanings(name: str) -> dict[int, str]:
    """Return, by ABI, the name that a name of the form `aspect_<number>` would have."""
    number = _unnamed_number(name)
    return {abi: names[number] for abi, names in _NAMES.items() if number in names}


def _unnamed_number(name: str) -> int:
    digits = name.removeprefix(_UNNAMED)
    valid = digits != name and digits.isascii() and digits.isdigit() and len(digits) <= 10
    return int(digits) if valid and int(digits) < 1 << 32 else -1


def is_aspect(name: str) -> bool:
    """Tell whether a name is an aspect of any ABI, or has the form `aspect_<number>`."""
    return name in KNOWN or _unnamed_number(name) >= 0


def checked(name: str) -> str:
    """Return the name, or raise `FormatError` if it is no aspect."""
    if not is_aspect(name):
        raise FormatError(f"unknown aspect {name!r}{suggestion(name, sorted(KNOWN))}")
    return name


def number_of(name: str, abi: int) -> int:
    """Return an aspect's number, or raise `UnsupportedError` if this ABI lacks the aspect."""
    number = _NUMBERS[abi].get(checked(name), _unnamed_number(name))
    if number < 0:
        raise UnsupportedError(f"SYCL ABI {abi} has no aspect {name}")
    return number


def renumber(number: int, old_abi: int, new_abi: int) -> int:
    """Return the number that an aspect of one ABI has in another."""
    if number not in _NAMES[old_abi]:
        raise UnsupportedError(
            f"aspect {number} of SYCL ABI {old_abi} is unknown, so it has no number in {new_abi}"
        )
    return number_of(_NAMES[old_abi][number], new_abi)
