"""Aspect numbers, which DPC++ 2026 changed from 25 up."""

import pytest

import offbin
from support.samples import (
    ADD_ON_IMAGES,
    REQUIREMENTS,
    SPECIAL_CONSTANTS,
    image,
    words,
    wrapped,
)

# From the aspects.def of DPC++ 2025.3 and 2026.2. `o:` is ext_oneapi_, and `i:` is ext_intel_.
BOTH = """
    0=host 1=cpu 2=gpu 3=accelerator 4=custom 5=fp16 6=fp64 7=int64_base_atomics
    8=int64_extended_atomics 9=image 10=online_compiler 11=online_linker 12=queue_profiling
    13=usm_device_allocations 14=usm_host_allocations 15=usm_shared_allocations
    16=usm_restricted_shared_allocations 17=usm_system_allocations 18=i:pci_address
    19=i:gpu_eu_count 20=i:gpu_eu_simd_width 21=i:gpu_slices 22=i:gpu_subslices_per_slice
    23=i:gpu_eu_count_per_subslice 24=i:max_mem_bandwidth
"""
OLD = """
    25=i:mem_channel 26=usm_atomic_host_allocations 27=usm_atomic_shared_allocations 28=atomic64
    29=i:device_info_uuid 30=o:srgb 31=o:native_assert 32=host_debuggable 33=i:gpu_hw_threads_per_eu
    34=o:cuda_async_barrier 36=i:free_memory 37=i:device_id 38=i:memory_clock_rate
    39=i:memory_bus_width 40=emulated 41=i:legacy_image 42=o:bindless_images
    43=o:bindless_images_shared_usm 44=o:bindless_images_1d_usm 45=o:bindless_images_2d_usm
    46=o:external_memory_import 48=o:external_semaphore_import 50=o:mipmap 51=o:mipmap_anisotropy
    52=o:mipmap_level_reference 53=i:esimd 54=o:ballot_group 55=o:fixed_size_group
    56=o:opportunistic_group 57=o:tangle_group 58=i:matrix 59=o:is_composite 60=o:is_component
    61=o:graph 62=i:fpga_task_sequence 63=o:limited_graph 64=o:private_alloca 65=o:cubemap
    66=o:cubemap_seamless_filtering 67=o:bindless_sampled_image_fetch_1d_usm
    68=o:bindless_sampled_image_fetch_1d 69=o:bindless_sampled_image_fetch_2d_usm
    70=o:bindless_sampled_image_fetch_2d 72=o:bindless_sampled_image_fetch_3d
    73=o:queue_profiling_tag 74=o:virtual_mem 75=o:cuda_cluster_group 76=o:image_array
    77=o:unique_addressing_per_dim 78=o:bindless_images_sample_1d_usm
    79=o:bindless_images_sample_2d_usm 80=o:atomic16 81=o:virtual_functions 82=i:spill_memory_size
    83=o:bindless_images_gather 84=i:current_clock_throttle_reasons 85=i:fan_speed 86=i:power_limits
    87=o:async_memory_alloc 88=i:device_info_luid 89=i:device_info_node_mask
    90=o:exportable_device_mem
"""
NEW = """
    25=usm_atomic_host_allocations 26=usm_atomic_shared_allocations 27=atomic64
    28=i:device_info_uuid 29=o:srgb 30=o:native_assert 31=host_debuggable 32=i:gpu_hw_threads_per_eu
    33=o:cuda_async_barrier 34=i:free_memory 35=i:device_id 36=i:memory_clock_rate
    37=i:memory_bus_width 38=emulated 39=i:legacy_image 40=o:bindless_images
    41=o:bindless_images_shared_usm 42=o:bindless_images_1d_usm 43=o:bindless_images_2d_usm
    44=o:external_memory_import 45=o:external_semaphore_import 46=o:mipmap 47=o:mipmap_anisotropy
    48=o:mipmap_level_reference 49=i:esimd 50=o:fragment 51=o:chunk 52=o:tangle 53=i:matrix
    54=o:is_composite 55=o:is_component 56=o:graph 57=o:limited_graph 58=o:private_alloca
    59=o:cubemap 60=o:cubemap_seamless_filtering 61=o:bindless_sampled_image_fetch_1d_usm
    62=o:bindless_sampled_image_fetch_1d 63=o:bindless_sampled_image_fetch_2d_usm
    64=o:bindless_sampled_image_fetch_2d 65=o:bindless_sampled_image_fetch_3d
    66=o:queue_profiling_tag 67=o:virtual_mem 68=o:cuda_cluster_group 69=o:image_array
    70=o:unique_addressing_per_dim 71=o:bindless_images_sample_1d_usm
    72=o:bindless_images_sample_2d_usm 73=o:atomic16 74=o:virtual_functions 75=i:spill_memory_size
    76=o:bindless_images_gather 77=i:current_clock_throttle_reasons 78=i:fan_speed 79=i:power_limits
    80=o:async_memory_alloc 81=i:device_info_luid 82=i:device_info_node_mask
    83=o:exportable_device_mem 84=o:clock_sub_group 85=o:clock_work_group 86=o:clock_device
    87=o:is_integrated_gpu 88=o:ipc_memory 89=o:device_wait 90=i:xe_stack_count
    91=i:xe_regions_per_stack 92=i:xe_clusters_per_region 93=i:xe_cores_per_cluster
    94=i:eus_per_xe_core 95=i:max_lanes_per_hw_thread 96=o:ipc_physical_memory
    97=o:register_host_memory 98=o:per_event_profiling 99=o:ipc_event
"""


def numbering(abi):
    text = BOTH + {8: OLD, 9: NEW}[abi]
    items = text.replace("o:", "ext_oneapi_").replace("i:", "ext_intel_").split()
    return {name: int(number) for number, name in (item.split("=") for item in items)}


def needing(aspects, abi):
    return image("k", sets={REQUIREMENTS: {"aspects": aspects}}, abi=abi)


def stored(fat):
    return fat.images[0].properties[REQUIREMENTS]["aspects"].data


@pytest.mark.parametrize("abi", [8, 9])
def test_every_number_has_its_name(abi):
    numbers = numbering(abi)
    needs = needing(words(*numbers.values()), abi).properties.requirements
    assert list(needs.aspects) == list(numbers)


@pytest.mark.parametrize("abi", [8, 9])
def test_every_name_is_written_as_its_number(tmp_path, abi):
    numbers = numbering(abi)
    fat = wrapped(tmp_path, [needing(", ".join(numbers), None)], sycl_abi=abi)
    assert stored(fat) == words(*numbers.values())


@pytest.mark.parametrize(("old", "new"), [(8, 9), (9, 8)])
def test_changing_the_abi_renumbers(tmp_path, old, new):
    before, after = numbering(old), numbering(new)
    shared = [name for name in before if name in after]
    fat = wrapped(tmp_path, [needing(words(*map(before.get, shared)), old)], sycl_abi=new)
    assert stored(fat) == words(*map(after.get, shared))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        (REQUIREMENTS, {"fixed_target": [28]}, [[27]]),
        (REQUIREMENTS, {"condition-0": [-1, 28], "conditional-aspects-0": [53]}, [[-1, 27], [49]]),
        (ADD_ON_IMAGES, {"1": [-4, -2, 28, -1, 28]}, [[-4, -2, 28, -1, 27]]),
        (SPECIAL_CONSTANTS, {"aspects": [28, 28], "architectures": [1, 28]}, [[28, 27], [1, 28]]),
        ("vendor/unknown", {"aspects": [28]}, [[28]]),
    ],
)
def test_only_aspect_numbers_are_renumbered(tmp_path, name, values, expected):
    sets = {name: {key: words(*numbers) for key, numbers in values.items()}}
    result = wrapped(tmp_path, [image("k", sets=sets)], sycl_abi=9).images[0].properties[name]
    assert [value.data for value in result.values()] == [words(*one) for one in expected]


@pytest.mark.parametrize(("number", "name"), [(25, "ext_intel_mem_channel"), (999, "999")])
def test_aspect_that_the_other_abi_lacks_is_refused(tmp_path, number, name):
    with pytest.raises(offbin.OffbinError, match=name):
        wrapped(tmp_path, [needing(words(number), 8)], sycl_abi=9)


def test_numbers_of_unknown_abi_are_named_only_where_both_agree():
    assert needing(words(6, 28), None).properties.requirements.aspects == ("fp64", "aspect_28")


@pytest.mark.parametrize("abi", [8, 9])
def test_numbers_of_unknown_abi_are_written_as_they_are(tmp_path, abi):
    assert stored(wrapped(tmp_path, [needing(words(28), None)], sycl_abi=abi)) == words(28)
