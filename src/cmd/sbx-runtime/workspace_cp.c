/* The subcommand `workspace cp`, which copies files and directories in and out. */
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-runtime/workspace.h"
#include "kernel/inroot.h"

struct options {
	const char *user;
};

struct copy {
	const struct runtime *rt;
	const char *workspace, *user;
};

/* A file in the workspace.  The workload may have chosen any of this. */
struct entry {
	const char *event, *path, *type, *target, *target_type;
	uint32_t mode;
	int64_t modified_ms;
};

/* clang-format off */
static const struct schema entry_schema = SCHEMA(entry, NULL,
	FIELD_VALUE(entry, event, "event"),
	FIELD_VALUE(entry, path, "path", .required = true),
	FIELD_VALUE(entry, type, "type"),
	FIELD_VALUE(entry, target, "target"),
	FIELD_VALUE(entry, target_type, "target_type"),
	FIELD_VALUE(entry, mode, "mode"),
	FIELD_VALUE(entry, modified_ms, "modified_ms"));
/* clang-format on */

static struct call_args about(const struct copy *c, const char *op, const char *path)
{
	return (struct call_args){ op, c->workspace, .user = c->user, .path = path };
}

static int ask(const struct copy *c, const struct call_args *args, struct entry *entry,
	       struct error *err)
{
	AUTO_ANSWER(reply);

	TRY(workspace_ask(c->rt, args, &reply, err));
	return entry ? answer_decode(c->rt->arena, &reply, &entry_schema, entry, err) : 0;
}

static bool leads_to_directory(const struct entry *entry)
{
	return text_equal(entry->target_type ?: entry->type, "directory");
}

/* Returns where `source` goes, as cp(1) decides it: into a directory that exists, or else to it. */
static const char *destination_of(struct arena *arena, const char *source, const char *destination,
				  bool is_directory)
{
	const char *name = basename(arena_printf(arena, "%s", source));

	if (!is_directory || text_has_word(". .. /", name))
		return destination;
	return path_from(arena, destination, name);
}

static bool ends_with_slash(const char *path)
{
	return path[strlen(path) - 1] == '/';
}

/* `st` gives the mode and the time, unless it is NULL. */
static int file_in(const struct copy *c, int from_fd, const struct stat *st, const char *path,
		   struct error *err)
{
	struct call_args args = about(c, "write_file", path);
	AUTO_ANSWER(reply);

	if (st && S_ISREG(st->st_mode)) {
		args.mode = (struct opt_u32){ true, st->st_mode & ACCESSPERMS };
		args.modified_ms =
			st->st_mtime > 0 ? st->st_mtime * 1000 + st->st_mtim.tv_nsec / 1000000 : 0;
	}
	AUTO_FD int fd = workspace_call(c->rt, &args, err);
	TRY(fd);
	int sent = workspace_send_input(fd, from_fd, err);
	if (sent != -EPIPE && sent != -ECONNRESET) /* then the workspace has sent the reason */
		TRY(sent);
	return workspace_receive(fd, &reply, err);
}

static int link_in(const struct copy *c, int dir_fd, const char *name, const char *path,
		   struct error *err)
{
	struct call_args args = about(c, "make_link", path), old = about(c, "stat", path);
	char target[PATH_MAX + 1] = "";
	struct entry there = { 0 };

	if (readlinkat(dir_fd, name, target, PATH_MAX) < 0)
		return error_sys(err, "read the link %s", name);
	args.target = target;
	int result = ask(c, &args, NULL, err);
	if (result != -EEXIST || ask(c, &old, &there, err) < 0 ||
	    text_equal(there.type, "directory"))
		return result;
	old.op = "remove";
	TRY(ask(c, &old, NULL, err));
	return ask(c, &args, NULL, err);
}

/*
 * Copies what `name` in dir_fd is.  Only the path that the user typed is followed if it is a link.
 */
static int copy_in(const struct copy *c, int dir_fd, const char *name, const char *path,
		   struct error *err)
{
	bool typed = dir_fd == AT_FDCWD;
	struct stat st;

	if (fstatat(dir_fd, name, &st, typed ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
		return error_sys(err, "open %s", name);
	if (S_ISLNK(st.st_mode))
		return link_in(c, dir_fd, name, path, err);
	if (!typed && !S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode)) {
		log_write(LOG_WARNING, "%s is left out, since it is a special file", name);
		return 0;
	}

	AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | (typed ? 0 : O_NOFOLLOW));
	if (fd < 0)
		return error_sys(err, "open %s", name);
	if (!S_ISDIR(st.st_mode))
		return file_in(c, fd, &st, path, err);

	struct call_args args = about(c, "make_directory", path);
	args.mode = (struct opt_u32){ true, (st.st_mode & ACCESSPERMS) | S_IRWXU };
	if (ask(c, &args, NULL, err) < 0 && err->code != EEXIST)
		return -err->code;
	AUTO_DIR DIR *dir = file_open_dir(fd, ".");
	if (!dir)
		return error_sys(err, "open %s", name);
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		TRY(copy_in(c, fd, entry->d_name, path_from(c->rt->arena, path, entry->d_name),
			    err));
	return 0;
}

static int upload(const struct copy *c, const char *source, const char *path, struct error *err)
{
	struct call_args args = about(c, "stat", path);
	struct entry there = { 0 };

	if (text_equal(source, "-"))
		return file_in(c, STDIN_FILENO, NULL, path, err);
	if (ask(c, &args, &there, err) < 0 && err->code != ENOENT)
		return -err->code;
	return copy_in(c, AT_FDCWD, source,
		       destination_of(c->rt->arena, source, path,
				      leads_to_directory(&there) || ends_with_slash(path)),
		       err);
}

/* Writes a file's content to to_fd, and describes the file in *entry. */
static int content_out(const struct copy *c, const char *path, int to_fd, struct entry *entry,
		       struct error *err)
{
	struct call_args args = about(c, "read_file", path);
	AUTO_ANSWER(answer);

	AUTO_FD int fd = workspace_call(c->rt, &args, err);
	TRY(fd);
	TRY(workspace_receive(fd, &answer, err));
	TRY(answer_decode(c->rt->arena, &answer, &entry_schema, entry, err));
	while (answer.type != MESSAGE_REPLY) {
		TRY(workspace_receive(fd, &answer, err));
		if (answer.type == MESSAGE_DATA &&
		    file_write_all(to_fd, answer.body.data, answer.body.size) < 0)
			return error_sys(err, "write the copy of %s", path);
	}
	return 0;
}

/* Returns a mode from the workspace as the caller's umask leaves it, with no set-id bit. */
static mode_t safe_mode(uint32_t mode)
{
	mode_t mask = umask(0);

	umask(mask);
	return mode & ACCESSPERMS & ~mask;
}

/* Creates or replaces `name` by renaming, so that no link there is followed and no half is left. */
static int file_out(const struct copy *c, const char *path, int dir_fd, const char *name,
		    struct error *err)
{
	const char *temporary = arena_printf(c->rt->arena, ".sbx-download.%d~", getpid());
	struct entry entry = { 0 };

	AUTO_FD int fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_sys(err, "create %s", name);
	int result = content_out(c, path, fd, &entry, err);
	const struct timespec times[] = {
		{ .tv_nsec = UTIME_OMIT },
		{ entry.modified_ms / 1000,
		  entry.modified_ms < 0 ? 0 : entry.modified_ms % 1000 * 1000000 },
	};
	if (result == 0 && (fchmod(fd, safe_mode(entry.mode)) < 0 || futimens(fd, times) < 0 ||
			    renameat(dir_fd, temporary, dir_fd, name) < 0))
		result = error_sys(err, "create %s", name);
	if (result < 0)
		unlinkat(dir_fd, temporary, 0);
	return result;
}

/* Creates one file of a tree.  Its parents are opened without following any symbolic link. */
static int entry_out(const struct copy *c, const struct entry *entry, const char *top, int top_fd,
		     struct error *err)
{
	if (!text_starts(entry->path, top))
		return error_set(err, EPROTO, "%s is not in %s", entry->path, top);
	if (!text_equal(entry->event, "entry"))
		return error_set(err, EACCES, "%s: permission denied", entry->path);

	char *parent = arena_printf(c->rt->arena, "./%s", entry->path + strlen(top));
	char *name = strrchr(parent, '/');
	*name++ = '\0';
	AUTO_FD int dir_fd = open_resolved(top_fd, parent, O_PATH | O_DIRECTORY,
					   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	bool failed = dir_fd < 0;
	if (!failed && text_equal(entry->type, "file"))
		return file_out(c, entry->path, dir_fd, name, err);
	if (!failed && text_equal(entry->type, "directory"))
		failed = mkdirat(dir_fd, name, safe_mode(entry->mode) | S_IRWXU) < 0 &&
			 errno != EEXIST;
	else if (!failed && entry->target)
		failed = (unlinkat(dir_fd, name, 0) < 0 && errno != ENOENT) ||
			 symlinkat(entry->target, dir_fd, name) < 0;
	else if (!failed)
		log_write(LOG_WARNING, "%s is left out, since it is a special file", entry->path);
	return failed ? error_sys(err, "create %s/%s", parent, name) : 0;
}

static int tree_out(const struct copy *c, const struct entry *top, const char *destination,
		    struct error *err)
{
	struct call_args args = about(c, "list_files", top->path);
	AUTO_ANSWER(answer);

	AUTO_FD int top_fd =
		mkdir(destination, safe_mode(top->mode) | S_IRWXU) < 0 && errno != EEXIST ?
			-1 :
			open(destination, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (top_fd < 0)
		return error_sys(err, "create %s", destination);
	args.depth = -1;
	AUTO_FD int fd = workspace_call(c->rt, &args, err);
	TRY(fd);
	for (;;) {
		struct entry entry = { 0 };

		TRY(workspace_receive(fd, &answer, err));
		if (answer.type == MESSAGE_REPLY)
			return 0;
		TRY(answer_decode(c->rt->arena, &answer, &entry_schema, &entry, err));
		TRY(entry_out(c, &entry, top->path, top_fd, err));
	}
}

static int download(const struct copy *c, const char *path, const char *typed, struct error *err)
{
	struct arena *arena = c->rt->arena;
	struct call_args args = about(c, "stat", path);
	struct entry source = { 0 };
	struct stat st = { 0 };

	if (text_equal(typed, "-"))
		return content_out(c, path, STDOUT_FILENO, &source, err);
	TRY(ask(c, &args, &source, err));
	bool exists = stat(typed, &st) == 0;
	if (!exists && ends_with_slash(typed) && !leads_to_directory(&source))
		return error_sys(err, "open %s", typed);

	const char *destination = destination_of(arena, path, typed, S_ISDIR(st.st_mode));
	if (leads_to_directory(&source))
		return tree_out(c, &source, destination, err);

	/* A device or a pipe, such as /dev/stdout, is written to and not replaced. */
	bool special = exists && !S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode);
	AUTO_FREE char *real = S_ISREG(st.st_mode) ? realpath(typed, NULL) : NULL;
	char *whole = arena_printf(arena, "%s", real ?: destination);
	AUTO_FD int fd =
		special ? open(typed, O_WRONLY | O_CLOEXEC) :
			  open(dirname(arena_printf(arena, "%s", whole)), O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "create %s", destination);
	return special ? content_out(c, path, fd, &source, err) :
			 file_out(c, path, fd, basename(whole), err);
}

/* Returns the PATH of "NAME:PATH" and stores the NAME, or returns NULL for a path of the host. */
static const char *split(struct arena *arena, const char *operand, const char **name)
{
	size_t length = strcspn(operand, ":/");

	if (!length || operand[length] != ':')
		return NULL;
	*name = arena_copy_text(arena, operand, length);
	return operand[length + 1] ? operand + length + 1 : ".";
}

static int cp(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	const char *const *operands = call->operands.items;
	struct copy c = { call->rt, .user = options->user };
	const char *from = split(call->rt->arena, operands[0], &c.workspace);
	const char *to = split(call->rt->arena, operands[1], &c.workspace);

	signal(SIGPIPE, SIG_IGN);
	if (from && !to && *operands[1])
		return download(&c, from, operands[1], err);
	if (to && !from && *operands[0])
		return upload(&c, operands[0], to, err);
	return error_set(err, EINVAL,
			 "expected a path of the host and a NAME:PATH; write ./ before a path of "
			 "the host that has a colon");
}

static const struct flag flags[] = {
	FLAG(options, user, "user", 'u', "USER[:GROUP]", "who reads or writes in the workspace"),
	{ 0 },
};

const struct command workspace_cp_command = {
	"workspace cp",
	"SOURCE DESTINATION",
	"Copy a file or a directory into or out of a workspace",
	.details = "One of the two is NAME:PATH.  The other may be - for stdin or stdout.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 2,
	.max_operands = 2,
	.run = cp,
};
