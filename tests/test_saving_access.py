"""Who can read a model's file after it is saved over."""

import errno
import os
import struct
import subprocess
import sys

import kpca
import pytest
from oracle import gaussian

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
needs_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as other users"
)
MODEL = kpca.KernelPCA(2).fit(gaussian(20, 3))
#: Numbers that need no account.
USER, COLLEAGUE, OWN_GROUP, TEAM = 61001, 61002, 61003, 61004
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "model.bin"
    file.write_bytes(b"earlier")
    return file


def set_acl(path, name, *, colleague, group, others=0):
    """Linux's layout: a version, then the tag, rights and id of each entry."""
    unnamed = 2**32 - 1
    entries = [(1, 6, unnamed), (2, colleague, COLLEAGUE), (4, group, unnamed)]
    entries += [(16, 4, unnamed), (32, others, unnamed)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, name, acl)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("this file system has no ACLs")


def access(path):
    found = path.stat()
    acl = os.getxattr(path, ACCESS) if ACCESS in os.listxattr(path) else None
    return found.st_uid, found.st_gid, found.st_mode & 0o777, acl


def save_as_user(path, groups=()):
    """Return the errno of a save without root's rights."""
    program = f"""
import os, sys, kpca, numpy
model = kpca.KernelPCA(2).fit(numpy.eye(4))
if os.geteuid() == 0:
    os.chown(".", {USER}, {OWN_GROUP})
    os.setgroups({list(groups)})
    os.setgid({OWN_GROUP})
    os.setuid({USER})
try:
    model.save("{path.name}")
except OSError as error:
    sys.exit(error.errno)
"""
    return subprocess.run([sys.executable, "-c", program], cwd=path.parent).returncode


def test_an_acl_is_kept(path):
    # Without its ACL, this file's mode would let its group read it.
    set_acl(path, ACCESS, colleague=4, group=0)
    before = access(path)
    MODEL.save(path)
    assert access(path) == before
    assert kpca.load(path).n_components == 2


def test_the_directorys_default_acl_reaches_only_a_new_file(path):
    path.chmod(0o640)
    set_acl(path.parent, DEFAULT, colleague=4, group=4)
    before, new, plain = access(path), path.with_name("new"), path.with_name("plain")
    MODEL.save(path)
    MODEL.save(new)
    plain.write_bytes(b"")
    assert access(path) == before
    assert access(new) == access(plain)


@needs_root
def test_root_keeps_the_owner_and_the_group(path):
    os.chown(path, USER, TEAM)
    path.chmod(0o440)
    MODEL.save(path)
    assert access(path) == (USER, TEAM, 0o440, None)


@needs_root
def test_a_member_keeps_the_group_of_a_colleagues_file(path):
    os.chown(path, COLLEAGUE, TEAM)
    path.chmod(0o660)
    assert save_as_user(path, [TEAM]) == 0
    assert access(path) == (USER, TEAM, 0o660, None)


@needs_root
@pytest.mark.parametrize(
    ("before", "after"), [(0o640, 0o600), (0o604, 0o600), (0o664, 0o644), ("acl", 0o600)]
)
def test_a_group_that_cannot_be_kept_passes_its_rights_to_nobody(path, before, after):
    os.chown(path, USER, TEAM)
    if before == "acl":
        set_acl(path, ACCESS, colleague=0, group=4, others=4)
    else:
        path.chmod(before)
    assert save_as_user(path) == 0
    assert access(path) == (USER, OWN_GROUP, after, None)


def test_a_read_only_file_is_refused(path):
    if os.geteuid() == 0:
        os.chown(path, USER, OWN_GROUP)
    path.chmod(0o444)
    assert save_as_user(path) == errno.EACCES
    assert path.read_bytes() == b"earlier"
    assert list(path.parent.iterdir()) == [path]


def test_dangling_links_are_followed_and_a_loop_is_refused(tmp_path):
    (tmp_path / "models").mkdir()
    first, second, loop = tmp_path / "latest", tmp_path / "models" / "next", tmp_path / "loop"
    first.symlink_to("models/next")
    second.symlink_to("model.bin")
    MODEL.save(first)
    assert (first.is_symlink(), second.is_symlink()) == (True, True)
    assert kpca.load(tmp_path / "models" / "model.bin").n_components == 2
    loop.symlink_to("loop")
    with pytest.raises(OSError, match="symbolic links"):
        MODEL.save(loop)
