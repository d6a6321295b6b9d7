/* Tests of copying a directory tree.  Each copies "from" to "to" in the scratch directory. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/copytree.h"
#include "unit.h"

enum { OTHER_USER = 1000, DEPTH = 1500 };

static const struct copytree_options plain = { 0 };
static const struct copytree_options for_snapshot = {
	.drop_owners = true, .drop_set_id = true, .one_filesystem = true, .top_metadata = true
};

/* Creates "from", "to" and the directories in `names`, which spaces separate. */
static void make_dirs(const char *names)
{
	char *rest = FORMAT("from to %s", names);

	for (const char *name; (name = strtok_r(rest, " ", &rest));)
		MUST(mkdirat(scratch_fd(), name, 0755));
}

static int copy(const struct copytree_options *options)
{
	AUTO_FD int from_fd = open(scratch_path("from"), O_PATH | O_CLOEXEC);
	AUTO_FD int to_fd = open(scratch_path("to"), O_PATH | O_CLOEXEC);

	return copytree_with(from_fd, to_fd, options, err);
}

/* Copies in a child process, which first calls `prepare`.  Returns the child's pid. */
static pid_t start_copy(int (*prepare)(void), const struct copytree_options *options, int *err_fd)
{
	int ends[2];

	MUST(pipe2(ends, O_CLOEXEC));
	pid_t pid = fork();
	if (pid == 0) {
		if (prepare() < 0)
			error_sys(err, "prepare the child");
		else if (copy(options) == 0)
			*err = (struct error){ 0 };
		_exit(file_write_all(ends[1], err, sizeof *err) < 0);
	}
	MUST(pid);
	close(ends[1]);
	*err_fd = ends[0];
	return pid;
}

static int finish_copy(pid_t pid, int err_fd)
{
	assert_int_equal(read(err_fd, err, sizeof *err), sizeof *err);
	close(err_fd);
	MUST(waitpid(pid, NULL, 0));
	return -err->code;
}

static int copy_in_child(int (*prepare)(void), const struct copytree_options *options)
{
	int err_fd;
	pid_t pid = start_copy(prepare, options, &err_fd);

	return finish_copy(pid, err_fd);
}

static struct stat stat_of(const char *name)
{
	struct stat st;

	CHECK(fstatat(scratch_fd(), name, &st, AT_SYMLINK_NOFOLLOW) == 0, "%s is missing", name);
	return st;
}

static size_t count_entries(const char *name)
{
	AUTO_DIR DIR *dir = file_open_dir(scratch_fd(), name);
	size_t count = 0;

	CHECK(dir, "%s is missing", name);
	while (file_next_entry(dir))
		count++;
	return count;
}

TEST(copytree_keeps_types_modes_and_times)
{
	static const char *const names[] = { "d/file", "d/fifo", "d/socket", "d/link", "d/e", "d" };
	const struct timespec times[] = { { 1000, 1 }, { 2000, 2 } };
	char text[16] = "";

	make_dirs("from/d from/d/e outside");
	scratch_write("from/d/file", "text", 4);
	MUST(mknodat(scratch_fd(), "from/d/fifo", S_IFIFO | 0640, 0));
	MUST(mknodat(scratch_fd(), "from/d/socket", S_IFSOCK | 0604, 0));
	MUST(symlinkat("../../outside", scratch_fd(), "from/d/link"));
	MUST(chmod(scratch_path("from/d/file"), 06751));
	MUST(chmod(scratch_path("from/d"), 01777));
	MUST(chmod(scratch_path("from"), 0700));
	ARRAY_EACH(name, names)
		MUST(utimensat(scratch_fd(), FORMAT("from/%s", *name), times, AT_SYMLINK_NOFOLLOW));
	mode_t top_mode = stat_of("to").st_mode;

	MUST(copy(&plain));
	ARRAY_EACH(name, names) {
		struct stat st = stat_of(FORMAT("to/%s", *name));

		CHECK(st.st_mode == stat_of(FORMAT("from/%s", *name)).st_mode, "mode of %s", *name);
		CHECK(st.st_atime == 1000 && st.st_mtime == 2000, "times of %s", *name);
	}
	assert_int_equal(stat_of("to").st_mode, top_mode);
	file_read_small(scratch_fd(), "to/d/file", text, sizeof text);
	assert_string_equal(text, "text");
	MUST(readlinkat(scratch_fd(), "to/d/link", text, sizeof text - 1));
	assert_string_equal(text, "../../outside");
	assert_int_not_equal(stat_of("outside").st_mtime, 2000);
}

TEST(copytree_keeps_holes_and_hard_links)
{
	const off_t middle = 1 << 28, size = 1 << 29;
	char text[4] = "";

	make_dirs("from/a from/b");
	AUTO_FD int fd = open(scratch_path("from/a/sparse"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	MUST(pwrite(fd, "one", 3, 0));
	MUST(pwrite(fd, "two", 3, middle));
	MUST(ftruncate(fd, size));
	MUST(link(scratch_path("from/a/sparse"), scratch_path("from/b/same")));
	MUST(link(scratch_path("from/a/sparse"), scratch_path("outside")));

	struct copytree_sizes sizes = { 0 };
	MUST(copy(&(struct copytree_options){ .sizes = &sizes }));
	struct stat st = stat_of("to/a/sparse");
	assert_in_range(sizes.total, 1, 8 << 20);
	assert_in_range(sizes.largest, 1, sizes.total);
	assert_int_equal(st.st_size, size);
	assert_true(st.st_blocks * 512 < 8 << 20);
	assert_int_equal(st.st_ino, stat_of("to/b/same").st_ino);
	assert_int_equal(st.st_nlink, 2);
	assert_int_equal(count_entries("to"), 2);

	AUTO_FD int copy_fd = open(scratch_path("to/b/same"), O_RDONLY | O_CLOEXEC);
	MUST(pread(copy_fd, text, 3, 0));
	assert_string_equal(text, "one");
	MUST(pread(copy_fd, text, 3, middle));
	assert_string_equal(text, "two");
}

TEST(copytree_drops_owners_and_set_id_bits_on_request)
{
	if (geteuid() != 0)
		unit_skip("needs root");
	make_dirs("from/d");
	scratch_write("from/d/f", "", 0);
	MUST(chown(scratch_path("from/d/f"), 5, 6));
	MUST(chmod(scratch_path("from/d/f"), 06755));
	MUST(chmod(scratch_path("from/d"), 03755));
	MUST(chmod(scratch_path("from"), 02710));

	MUST(copy(&plain));
	struct stat st = stat_of("to/d/f");
	assert_true(st.st_uid == 5 && st.st_gid == 6 && st.st_mode == (S_IFREG | 06755));

	MUST(rename(scratch_path("to"), scratch_path("first")));
	MUST(mkdir(scratch_path("to"), 0755));
	MUST(copy(&for_snapshot));
	st = stat_of("to/d/f");
	assert_true(st.st_uid == 0 && st.st_mode == (S_IFREG | 0755));
	assert_int_equal(stat_of("to/d").st_mode, S_IFDIR | 01755);
	assert_int_equal(stat_of("to").st_mode, S_IFDIR | 0710);
}

static bool has_attribute(const char *name, const char *attribute)
{
	return lgetxattr(scratch_path(name), attribute, NULL, 0) >= 0;
}

TEST(copytree_keeps_each_kind_of_attribute_only_on_request)
{
	static const char *const names[] = { "user.note", "user.overlay.opaque",
					     "user.overlay.redirect", "user.overlay.origin" };

	make_dirs("from/d");
	ARRAY_EACH(name, names)
		if (lsetxattr(scratch_path("from/d"), *name, "y", 1, 0) < 0)
			unit_skip("needs a filesystem with user.* attributes");
	for (int i = 0; i < 4; i++) {
		struct copytree_options options = { .overlay_marks = i & 1, .attributes = i & 2 };

		MUST(copy(&options));
		assert_int_equal(has_attribute("to/d", "user.note"), options.attributes);
		assert_int_equal(has_attribute("to/d", names[1]), options.overlay_marks);
		assert_int_equal(has_attribute("to/d", names[2]), options.overlay_marks);
		assert_false(has_attribute("to/d", "user.overlay.origin"));
		MUST(rmdir(scratch_path("to/d")));
	}
}

TEST(copytree_undoes_an_id_map_in_owners_and_file_capabilities)
{
	/* The revision, CAP_NET_RAW as permitted, and in revision 3 the id of root: 5000. */
	static const uint8_t mapped[24] = { 0, 0, 0, 3, 0, 0x20, [20] = 0x88, 0x13 };
	static const uint8_t unmapped[20] = { 0, 0, 0, 2, 0, 0x20 };
	uint8_t found[24];

	if (geteuid() != 0)
		unit_skip("needs root");
	make_dirs("");
	scratch_write("from/f", "", 0);
	MUST(chown(scratch_path("from/f"), 5005, 5006));
	MUST(lsetxattr(scratch_path("from/f"), "security.capability", mapped, sizeof mapped, 0));

	MUST(copy(&(struct copytree_options){ .attributes = true, .first_id = 5000 }));
	assert_true(stat_of("to/f").st_uid == 5 && stat_of("to/f").st_gid == 6);
	assert_int_equal(
		lgetxattr(scratch_path("to/f"), "security.capability", found, sizeof found),
		sizeof unmapped);
	assert_memory_equal(found, unmapped, sizeof unmapped);

	MUST(unlink(scratch_path("to/f")));
	MUST(copy(&plain));
	assert_false(has_attribute("to/f", "security.capability"));
}

static int mount_below_source(void)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tmpfs", scratch_path("from/mount"), "tmpfs", 0, NULL) < 0)
		return -1;
	return mkdir(scratch_path("from/mount/inside"), 0755);
}

TEST(copytree_stays_on_one_filesystem_on_request)
{
	if (geteuid() != 0)
		unit_skip("needs root");
	make_dirs("from/mount");
	MUST(copy_in_child(mount_below_source, &for_snapshot));
	assert_int_equal(count_entries("to/mount"), 0);

	MUST(rmdir(scratch_path("to/mount")));
	MUST(copy_in_child(mount_below_source, &plain));
	assert_int_equal(count_entries("to/mount"), 1);
}

static int limit_descriptors(void)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 });
}

/* Opens the directory DEPTH levels below `top`, creating the levels if `create`. */
static int open_deepest(const char *top, bool create)
{
	int fd = open(scratch_path(top), O_PATH | O_CLOEXEC);

	for (int i = 0; i < DEPTH; i++) {
		AUTO_FD int parent_fd = fd;

		if (create)
			MUST(mkdirat(parent_fd, "level", 0755));
		MUST(fd = openat(parent_fd, "level", O_PATH | O_CLOEXEC));
	}
	return fd;
}

/* Moves each level up to the scratch directory, whose removal is limited to PATH_MAX. */
static void flatten(const char *top)
{
	const char *parent = top;

	for (int i = 0; i < DEPTH; i++) {
		const char *moved = FORMAT("%s-%d", top, i);

		MUST(renameat(scratch_fd(), FORMAT("%s/level", parent), scratch_fd(), moved));
		parent = moved;
	}
}

TEST(copytree_goes_deeper_than_path_max_and_the_descriptor_limit)
{
	struct stat st;

	make_dirs("");
	scratch_write("from/shallow", "text", 4);
	AUTO_FD int from_fd = open_deepest("from", true);
	MUST(linkat(scratch_fd(), "from/shallow", from_fd, "deep", 0));

	MUST(copy_in_child(limit_descriptors, &plain));
	AUTO_FD int to_fd = open_deepest("to", false);
	MUST(fstatat(to_fd, "deep", &st, 0));
	assert_int_equal(st.st_size, 4);
	assert_int_equal(st.st_ino, stat_of("to/shallow").st_ino);
	flatten("from");
	flatten("to");
}

static int become_other_user(void)
{
	return setgid(OTHER_USER) < 0 ? -1 : setuid(OTHER_USER);
}

TEST(copytree_needs_no_root_and_names_what_it_cannot_read)
{
	if (geteuid() != 0)
		unit_skip("needs root, to become another user");
	make_dirs("from/d from/d/unsearchable");
	scratch_write("from/d/f", "text", 4);
	MUST(link(scratch_path("from/d/f"), scratch_path("from/g")));
	MUST(chmod(scratch_path("from/d/f"), 0444));
	MUST(chmod(scratch_path("from/d/unsearchable"), 0444));
	MUST(chmod(scratch_path("from/d"), 0555));
	MUST(chmod(scratch_path("from"), 0555));
	MUST(chmod(scratch_path("."), 0755));
	MUST(chown(scratch_path("to"), OTHER_USER, OTHER_USER));

	MUST(copy_in_child(become_other_user, &for_snapshot));
	assert_int_equal(stat_of("to/d").st_mode, S_IFDIR | 0555);
	assert_int_equal(stat_of("to/d/unsearchable").st_mode, S_IFDIR | 0444);
	assert_int_equal(stat_of("to/d/f").st_uid, OTHER_USER);
	assert_int_equal(stat_of("to/d/f").st_nlink, 2);

	MUST(rename(scratch_path("to"), scratch_path("first")));
	MUST(mkdir(scratch_path("to"), 0755));
	MUST(chown(scratch_path("to"), OTHER_USER, OTHER_USER));
	scratch_write("from/d/secret", "", 0);
	REFUSED(copy_in_child(become_other_user, &for_snapshot), EACCES,
		"copy \"d/secret\": Permission denied");
}

static int stop_for_tracer(void)
{
	return ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 ? -1 : raise(SIGSTOP);
}

TEST(copytree_does_not_follow_a_directory_that_moves_out_of_the_source)
{
	int err_fd, status;

	make_dirs("from/a from/a/b outside");
	scratch_write("from/a/b/file", "", 0);

	/* Run the copy one system call at a time until it is inside "b", and then move "b". */
	pid_t pid = start_copy(stop_for_tracer, &plain, &err_fd);
	for (;;) {
		MUST(waitpid(pid, &status, 0));
		assert_true(WIFSTOPPED(status));
		if (faccessat(scratch_fd(), "to/a/b/file", F_OK, 0) == 0)
			break;
		MUST(ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
	}
	MUST(rename(scratch_path("from/a/b"), scratch_path("outside/b")));
	MUST(ptrace(PTRACE_DETACH, pid, NULL, NULL));
	REFUSED(finish_copy(pid, err_fd), ESTALE, "copy \"a/b\": it changed during the copy");
}
