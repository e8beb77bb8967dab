"""The CMake package: which commands a project gets, and that the example builds and runs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import offbin
from support import ROOT
from support.toolchains import find

PACKAGE = ROOT / "bundler/compiling/cmake"
COMMAND = Path(sys.executable).with_name("offbin")
LAUNCHER = [str(COMMAND), "cc"]
FOUND = (f"-Doffbin_DIR={PACKAGE}", f"-Doffbin_EXECUTABLE={COMMAND}")
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


class Project:
    """A project for g++, which is quick. `offbin cc` runs its commands unchanged."""

    def __init__(self, folder, body, languages="CXX"):
        self.folder, self.built = folder, folder / "build"
        folder.mkdir(exist_ok=True)
        head = f"cmake_minimum_required(VERSION 3.21)\nproject(p {languages})\n"
        (folder / "CMakeLists.txt").write_text(head + body)
        (folder / "main.cpp").write_text("int main() {}")
        (folder / "part.cpp").write_text("")

    def cmake(self, *arguments, error=None, env=None):
        command = [find("cmake"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=env)
        output = " ".join((result.stdout + result.stderr).split())
        assert bool(result.returncode) == bool(error), output
        assert (error or "") in output
        return output

    def configure(self, *settings, found=FOUND, **options):
        find("ninja")
        arguments = ["-S", self.folder, "-B", self.built, "-GNinja", *found, *settings]
        return self.cmake(*arguments, "-DCMAKE_CXX_COMPILER_WORKS=ON", **options)

    def build(self, *arguments, **options):
        return self.cmake("--build", self.built, *arguments, **options)

    def launcher(self, output):
        """The words before the compiler, in the command that makes a target or an object."""
        ask = [find("ninja"), "-C", self.built, "-t", "commands", "-s", output]
        words = shlex.split(subprocess.check_output(ask, text=True).removeprefix(": && "))
        return words[: next(n for n, word in enumerate(words) if word.endswith("++"))]


def test_whoever_links_the_device_code_gets_the_launcher(tmp_path):
    (tmp_path / "libraries").mkdir()
    (tmp_path / "libraries/CMakeLists.txt").write_text("""
        find_package(offbin REQUIRED)
        foreach(type STATIC SHARED MODULE OBJECT)
          add_library(${type}_code ${type} ../part.cpp)
          offbin_enable(${type}_code)
        endforeach()
        add_library(headers INTERFACE)
        add_library(own::headers ALIAS headers)
        offbin_enable(own::headers)
        add_library(own::code ALIAS STATIC_code)
        add_library(between STATIC ../part.cpp)
        target_link_libraries(between PRIVATE $<$<BOOL:1>:own::code> cycle)
        add_library(cycle STATIC ../part.cpp)
        target_link_libraries(cycle between)
        add_library(gathered STATIC $<TARGET_OBJECTS:OBJECT_code>)
        add_library(sealed SHARED ../part.cpp)
        target_link_libraries(sealed PRIVATE STATIC_code)
    """)
    needs = dict.fromkeys(["STATIC_code", "OBJECT_code", "headers", "cycle", "gathered"], LAUNCHER)
    needs |= {"SHARED_code": [], "sealed": [], "m": []}
    body = "".join(
        f"add_executable(with_{name} main.cpp)\ntarget_link_libraries(with_{name} {name})\n"
        for name in needs
    )
    project = Project(tmp_path, body + "add_subdirectory(libraries)")
    project.configure()
    assert {name: project.launcher(f"with_{name}") for name in needs} == needs
    for name in ("SHARED_code", "MODULE_code", "sealed"):
        assert project.launcher(f"libraries/lib{name}.so") == LAUNCHER
    assert project.launcher("CMakeFiles/with_cycle.dir/main.cpp.o") == LAUNCHER
    project.build("--target", "with_gathered")


def test_installed_static_library_passes_its_need_on(tmp_path):
    library = Project(
        tmp_path / "library",
        """find_package(offbin REQUIRED)
        add_library(code STATIC part.cpp)
        offbin_enable(code)
        install(TARGETS code EXPORT code)
        install(EXPORT code DESTINATION share NAMESPACE own::)""",
    )
    library.configure(f"-DCMAKE_INSTALL_PREFIX={tmp_path}")
    library.build("--target", "install")
    assert str(ROOT) not in (tmp_path / "share/code.cmake").read_text()
    user = Project(tmp_path / "user", "add_subdirectory(app)")
    (user.folder / "app").mkdir()
    (user.folder / "app/CMakeLists.txt").write_text(f"""
        if(FIND)
          find_package(offbin REQUIRED)
        endif()
        include({tmp_path}/share/code.cmake)
        add_executable(app ../main.cpp)
        target_link_libraries(app own::code)
    """)
    user.configure(error="offbin::offbin")
    user.configure("-DFIND=ON")
    assert user.launcher("app/app") == LAUNCHER


def test_link_that_gets_no_launcher_fails(tmp_path):
    project = Project(
        tmp_path,
        """find_package(offbin REQUIRED)
        add_library(code STATIC part.cpp)
        offbin_enable(code)
        add_executable(app main.cpp)
        target_link_libraries(app $<LOWER_CASE:CODE>)""",
    )
    project.configure()
    project.build(error="--this-target-needs-offbin_enable")


def test_options_and_the_users_launchers(tmp_path):
    project = Project(
        tmp_path,
        """find_package(offbin REQUIRED)
        foreach(name cached timed manual)
          add_executable(${name} main.cpp)
          offbin_enable(${name})
        endforeach()
        offbin_enable(timed FOR x86_64 JOBS 3 NO_CACHE)
        set_property(TARGET timed PROPERTY CXX_LINKER_LAUNCHER time -p)
        set_property(TARGET manual PROPERTY CXX_LINKER_LAUNCHER offbin cc)""",
    )
    project.configure("-DCMAKE_CXX_COMPILER_LAUNCHER=env;A=1;ccache", "-DOFFBIN_FOR=intel_gpu_pvc")
    compiles = project.launcher("CMakeFiles/cached.dir/main.cpp.o")
    assert compiles == ["env", "A=1", *LAUNCHER, "--for", "intel_gpu_pvc", "ccache"]
    assert project.launcher("cached") == [*LAUNCHER, "--for", "intel_gpu_pvc"]
    own = ["--for", "x86_64", "--jobs", "3", "--no-cache"]
    assert project.launcher("timed") == ["time", "-p", *LAUNCHER, *own]
    assert project.launcher("manual") == ["offbin", "cc", "--for", "intel_gpu_pvc"]


def test_wrong_calls_are_refused(tmp_path):
    head = "find_package(offbin)\nadd_library(code part.cpp)\nadd_executable(app main.cpp)\n"
    for arguments, error in {
        "": "usage: offbin_enable",
        "app FOR": "usage: offbin_enable",
        "app JOB 2": "JOB is not a target",
        "app JOBS 0": "not a number above 0",
        "code FOR x86_64": "code has no device link of its own",
    }.items():
        Project(tmp_path, f"{head}offbin_enable({arguments})").configure(error=error)


@pytest.mark.parametrize(
    ("wanted", "fits"),
    [(f"{VERSION} EXACT", True), ("0.1...99", True), (f"0...<{VERSION}", False), ("99", False)],
)
def test_version(tmp_path, wanted, fits):
    project = Project(tmp_path, f"find_package(offbin {wanted} REQUIRED)", "NONE")
    project.configure(error=None if fits else f"version: {VERSION}")


def test_package_is_found_beside_the_command_on_path(tmp_path):
    prefix = tmp_path / "an environment"
    shutil.copytree(PACKAGE, prefix / "share/cmake/offbin")
    (prefix / "bin").mkdir()
    shutil.copy(COMMAND, prefix / "bin")
    body = 'find_package(offbin REQUIRED)\nmessage("${offbin_EXECUTABLE} ${offbin_INCLUDE_DIR}")'
    env = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    project = Project(tmp_path, body, "NONE")
    output = project.configure(found=(), env=env)
    assert f"{prefix}/bin/offbin {offbin.config().include_dir}" in output
    (prefix / "bin/offbin").write_text("""#!/bin/sh\necho '{"version": "99"}'""")
    project.configure(found=(), env=env, error="is version 99; set offbin_EXECUTABLE")


def test_example(shop, tmp_path):
    source, built, cmake = tmp_path / "the source", tmp_path / "the build", find("cmake")
    shutil.copytree(ROOT / "examples/cmake", source)
    settings = ["-DCMAKE_CXX_COMPILER=icpx", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *FOUND]
    shop.run(cmake, "-S", source, "-B", built, "-G", "Unix Makefiles", *settings)
    assert "offbin: warning" not in shop.run(cmake, "--build", built).stderr
    assert [line.split()[-1] for line in shop.lines(built / "report")] == ["53", "24"]

    entries = json.loads((built / "compile_commands.json").read_text())
    (command,) = (one["command"] for one in entries if one["file"].endswith("precision.cpp"))
    shop.run(*shlex.split(command), "-M", "-MF", tmp_path / "headers", cwd=built)
    headers, config = (tmp_path / "headers").read_text(), offbin.config()
    for header in (config.forced_header, config.override_dir, "offbin/if_device_has.hpp"):
        assert header in headers


def test_another_device_builds_again_under_make(tmp_path):
    """Ahead of time with -fno-sycl-rdc, the branch is chosen when the library is compiled."""
    project = Project(
        tmp_path,
        """find_package(offbin REQUIRED)
        add_library(code STATIC part.cpp)
        offbin_enable(code)""",
    )
    make = ["-S", tmp_path, "-B", project.built, "-G", "Unix Makefiles", *FOUND]
    for device, compiles in ("x86_64", True), ("x86_64", False), ("intel_gpu_pvc", True):
        project.cmake(*make, f"-DOFFBIN_FOR={device}")
        assert ("Building CXX" in project.build()) == compiles


@pytest.mark.parametrize(("option", "setting"), [("FOR device.toml", ""), ("", "device.toml")])
def test_edited_device_file_builds_again(tmp_path, option, setting):
    body = f"find_package(offbin)\nadd_executable(app main.cpp)\noffbin_enable(app {option})"
    project, device = Project(tmp_path, body), tmp_path / "device.toml"
    device.write_text('architecture = "pvc"')
    project.configure(f"-DOFFBIN_FOR={setting}")
    assert project.launcher("app") == [*LAUNCHER, "--for", str(device)]
    project.build()
    assert "no work to do" in project.build()
    device.write_text('architecture = "tgllp"')
    output = project.build()
    assert ("Building CXX" in output, "Linking CXX" in output) == (True, True)
