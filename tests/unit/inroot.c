/* Tests of resolving paths inside a root filesystem. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/inroot.h"
#include "unit.h"

/*
 * Creates and opens "root", with symbolic links of every kind.  Its sibling "canary" must stay
 * empty.
 */
static int make_root(void)
{
	const char *links[][2] = {
		{ "root/absolute", "/usr/lib" }, { "root/usr/lib/sibling", "../share/zone" },
		{ "root/up", "../canary" },      { "root/host", scratch_path("canary") },
		{ "root/chain", "dangling" },    { "root/dangling", "/new/target" },
		{ "root/loop", "loop" },         { "root/grows", "missing/../grows/a" },
	};

	static const char *const dirs[] = { "canary", "root", "root/usr", "root/usr/lib" };
	ARRAY_EACH(dir, dirs)
		MUST(mkdirat(scratch_fd(), *dir, 0755));
	ARRAY_EACH(link, links)
		MUST(symlinkat((*link)[1], scratch_fd(), (*link)[0]));
	scratch_write("root/file", "", 0);
	return openat(scratch_fd(), "root", O_PATH | O_CLOEXEC);
}

static void check_is(int fd, const char *place, mode_t type)
{
	struct stat got, wanted;

	CHECK(fd >= 0, "%s: %s", place, err->text);
	CHECK(fstat(fd, &got) == 0 && lstat(scratch_path(FORMAT("root/%s", place)), &wanted) == 0 &&
		      got.st_ino == wanted.st_ino && (got.st_mode & S_IFMT) == type,
	      "not at %s", place);
	assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
	close(fd);
}

TEST(inroot_follows_links_as_the_container_will)
{
	AUTO_FD int root = make_root();

	check_is(inroot_open(root, "/absolute", O_PATH, err), "usr/lib", S_IFDIR);
	check_is(inroot_open(root, "absolute/..", O_PATH, err), "usr", S_IFDIR);
	check_is(inroot_open(root, "../../file", O_RDONLY, err), "file", S_IFREG);
	REFUSED(inroot_open(root, "/up", O_PATH, err), ENOENT, "\"/up\" in the container");
	REFUSED(inroot_open(root, "/host", O_PATH, err), ENOENT, "no such file");
}

TEST(inroot_follows_no_magic_link)
{
	AUTO_FD int proc = open("/proc/self", O_PATH | O_CLOEXEC);

	REFUSED(inroot_open(proc, "cwd", O_PATH, err), ELOOP, "\"cwd\"");
}

TEST(inroot_makes_what_is_missing_inside_the_root)
{
	const struct {
		const char *path, *place;
		mode_t type;
	} rows[] = {
		{ "/a/b/c", "a/b/c", S_IFDIR },
		{ "d//e/", "d/e", S_IFDIR },
		{ "/f/../g/./h", "g/h", S_IFREG },
		{ "/../../i", "i", S_IFREG },
		{ "/absolute/j", "usr/lib/j", S_IFREG },
		{ "/absolute/sibling", "usr/share/zone", S_IFREG },
		{ "/chain", "new/target", S_IFREG },
		{ "/up/k", "canary/k", S_IFDIR },
		{ "/host/l", scratch_path("canary/l"), S_IFREG },
		{ "/", ".", S_IFDIR },
	};
	AUTO_FD int root = make_root();
	const char *name = NULL;

	ARRAY_EACH(row, rows)
		for (int again = 0; again < 2; again++)
			check_is(inroot_make(root, row->path, row->type | 0755, err), row->place,
				 row->type);
	check_is(inroot_make_parent(root, "/up/m/n", &name, err), "canary/m", S_IFDIR);
	assert_string_equal(name, "n");
	assert_int_equal(rmdir(scratch_path("canary")), 0);
}

TEST(inroot_gives_up_on_endless_paths)
{
	AUTO_FD int root = make_root();

	REFUSED(inroot_make(root, "/loop/a", S_IFDIR | 0755, err), ELOOP, "/loop/a");
	REFUSED(inroot_make(root, "/grows", S_IFDIR | 0755, err), ELOOP, "grows");
	REFUSED(inroot_make(root, "/file/a", S_IFDIR | 0755, err), ENOTDIR, "not a directory");
	REFUSED(inroot_make(root, repeat("/a", 300), S_IFDIR | 0755, err), ENAMETOOLONG,
		"more than 256 new directories");
	assert_int_equal(faccessat(root, "a", F_OK, 0), -1);
}
