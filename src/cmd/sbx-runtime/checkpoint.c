/* The commands `checkpoint` and `restore`. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	struct criu_options criu;
	const char *cgroups_mode, *empty_ns;
	bool tcp_established, ext_unix_sk, shell_job, file_locks, auto_dedup;
	/* checkpoint */
	const char *parent_path;
	bool leave_running, pre_dump, skip_in_flight, link_remap;
	/* restore */
	struct attachment attachment;
	const char *bundle, *lsm_profile, *lsm_mount_context;
	bool tcp_close, no_subreaper, no_pivot;
};

/* clang-format off */
#define SHARED_FLAGS \
	FLAG(options, criu.image_path, "image-path", 0, "DIR", "where the images are (default: checkpoint)"), \
	FLAG(options, criu.work_path, "work-path", 0, "DIR", "for CRIU's log (default: --image-path)"), \
	FLAG(options, tcp_established, "tcp-established", 0, NULL, "allow open TCP connections"), \
	FLAG(options, ext_unix_sk, "ext-unix-sk", 0, NULL, "allow Unix sockets that lead outside"), \
	FLAG(options, shell_job, "shell-job", 0, NULL, "allow shell jobs"), \
	FLAG(options, file_locks, "file-locks", 0, NULL, "allow file locks"), \
	FLAG(options, auto_dedup, "auto-dedup", 0, NULL, "free pages that a later image has too"), \
	FLAG(options, cgroups_mode, "manage-cgroups-mode", 0, "MODE", "ignored: cgroups are made anew"), \
	FLAG(options, empty_ns, "empty-ns", 0, "network", "ignored: the network is never saved")

static const struct flag checkpoint_flags[] = {
	SHARED_FLAGS,
	FLAG(options, leave_running, "leave-running", 0, NULL, "let the container go on"),
	FLAG(options, pre_dump, "pre-dump", 0, NULL, "save only memory, to speed up a later checkpoint"),
	FLAG(options, parent_path, "parent-path", 0, "DIR", "an earlier --pre-dump, relative to the images"),
	FLAG(options, skip_in_flight, "tcp-skip-in-flight", 0, NULL, "drop half-open connections"),
	FLAG(options, link_remap, "link-remap", 0, NULL, "allow open files that were unlinked"),
	{ 0 },
};

static const struct flag restore_flags[] = {
	SHARED_FLAGS,
	FLAG(options, bundle, "bundle", 'b', "DIR", "where config.json is (default: here)"),
	FLAG(options, attachment.detach, "detach", 'd', NULL, "return once it runs"),
	FLAG(options, attachment.pid_file, "pid-file", 0, "FILE", "write the process's pid here"),
	FLAG(options, tcp_close, "tcp-close", 0, NULL, "restore TCP connections as closed"),
	FLAG(options, lsm_profile, "lsm-profile", 0, "TYPE:LABEL", "a label in place of the saved one"),
	FLAG(options, lsm_mount_context, "lsm-mount-context", 0, "LABEL", "a mount label in place of the saved one"),
	FLAG(options, no_subreaper, "no-subreaper", 0, NULL, "ignored; accepted for compatibility with runc"),
	FLAG(options, no_pivot, "no-pivot", 0, NULL, "ignored; accepted for compatibility with runc"),
	{ 0 },
};
/* clang-format on */

static int make_path_absolute(struct arena *arena, const char **path, bool make, struct error *err)
{
	if (make && mkdir(*path, 0700) < 0 && errno != EEXIST)
		return error_sys(err, "make %s", *path);

	AUTO_FREE char *real = realpath(*path, NULL);
	if (!real)
		return error_sys(err, "open %s", *path);
	*path = arena_printf(arena, "%s", real);
	return 0;
}

static int fill_criu_options(struct arena *arena, struct options *o, bool saving, struct error *err)
{
	const struct {
		bool given;
		const char *word, *value;
	} words[] = {
		{ o->tcp_established, "--tcp-established" },
		{ o->tcp_close, "--tcp-close" },
		{ o->ext_unix_sk, "--ext-unix-sk" },
		{ o->shell_job, "--shell-job" },
		{ o->file_locks, "--file-locks" },
		{ o->auto_dedup, "--auto-dedup" },
		{ o->leave_running, "--leave-running" },
		{ o->skip_in_flight, "--skip-in-flight" },
		{ o->link_remap, "--link-remap" },
		{ o->pre_dump || o->parent_path, "--track-mem" },
		{ o->parent_path, "--prev-images-dir=", o->parent_path },
		{ o->lsm_profile, "--lsm-profile=", o->lsm_profile },
		{ o->lsm_mount_context, "--lsm-mount-context=", o->lsm_mount_context },
	};

	ARRAY_EACH(word, words)
		if (word->given)
			criu_add(arena, &o->criu.passed, "%s%s", word->word, word->value ?: "");

	o->criu.image_path = o->criu.image_path ?: "checkpoint";
	TRY(make_path_absolute(arena, &o->criu.image_path, saving, err));
	o->criu.work_path = o->criu.work_path ?: o->criu.image_path;
	return make_path_absolute(arena, &o->criu.work_path, true /* make */, err);
}

static int checkpoint(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	struct options *options = call->options;

	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, &c, err));
	TRY(fill_criu_options(call->rt->arena, options, true /* saving */, err));
	return checkpoint_save(&c, options->pre_dump ? "pre-dump" : "dump", &options->criu,
			       options->leave_running || options->pre_dump, err);
}

static int restore(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	struct options *options = call->options;
	AUTO_HANDLE struct container_handle h = HANDLE_INIT;

	TRY(fill_criu_options(call->rt->arena, options, false /* saving */, err));
	TRY(prepare_read(call->rt, options->bundle, &prep, err));
	if (prep.profile.hardened && options->lsm_profile &&
	    strstr(options->lsm_profile, "unconfined"))
		return error_set(err, EPERM,
				 "--lsm-profile: the profile \"%s\" needs a label that confines",
				 prep.profile.name);
	h.prep = &prep;
	h.attachment = options->attachment;
	h.attachment.relay_signals = !h.attachment.detach;
	TRY(checkpoint_restore(&h, call->rt, call->operands.items[0], &options->criu, err));
	return run_to_end(&h, err);
}

const struct command command_checkpoint = {
	"checkpoint",
	"ID",
	"Save a running container's processes with CRIU, and delete it",
	.flags = checkpoint_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = checkpoint,
};

const struct command command_restore = {
	"restore",
	"ID",
	"Make a container from a bundle and a checkpoint, within the present profile",
	.flags = restore_flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = restore,
};
