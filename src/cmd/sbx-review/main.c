/* The program sbx-review, which internal.h describes. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "cmd/sbx-review/internal.h"
#include "kernel/inroot.h"

static int open_tree(const struct review_overlay *overlay, struct tree *tree, struct error *err)
{
	*tree = (struct tree){ overlay, .host_fd = -1 };
	TRY(tree->upper_fd = caller_receive_fd(err));
	TRY(tree->mount_fd = caller_receive_fd(err));
	tree->host_fd = open_resolved(AT_FDCWD, overlay->source, O_RDONLY | O_DIRECTORY,
				      RESOLVE_NO_SYMLINKS);
	if (tree->host_fd < 0 || fstat(tree->host_fd, &tree->top) < 0)
		return error_sys(err, "open the host's directory for %s", overlay->destination);
	return 0;
}

static int record(struct review *review, struct error *err)
{
	TRY(rights_begin(err));
	LIST_EACH(tree, review->trees) {
		TRY(rights_of_owner(tree, err));
		TRY(baseline_record_tree(&review->baseline, tree, err));
	}
	return 0;
}

static int run(struct review *review, struct error *err)
{
	const struct review_request *request = &review->request;
	AUTO_FD int patch_fd = -1;
	AUTO_MESSAGE(message);

	TRY(message_expect(CHANNEL(REVIEW_FD), MESSAGE_REVIEW, &message, err));
	TRY(message_object(review->arena, &message, &review_request_schema, &review->request, err));
	TRY(review->baseline.fd = caller_receive_fd(err));
	if (request->action == REVIEW_DIFF)
		TRY(patch_fd = caller_receive_fd(err));
	LIST_EACH(overlay, request->overlays)
		TRY(open_tree(overlay, LIST_PUSH(review->arena, &review->trees), err));
	if (request->action == REVIEW_RECORD)
		return record(review, err);

	TRY(baseline_load(review->arena, &review->baseline, err));
	LIST_EACH(tree, review->trees)
		TRY(baseline_check_top(&review->baseline, tree, err));
	return request->action == REVIEW_DIFF ? diff_run(review, patch_fd, err) :
						apply_run(review, err);
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct review review = { &arena };
	struct error err = { 0 };
	struct rlimit files;

	if (argc != 1 || isatty(REVIEW_FD)) {
		fprintf(stderr, "%s: this program is for sbx-runtime to call\n", argv[0]);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);
	/* A walk keeps three descriptors for each level. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	int result = run(&review, &err);
	LIST_EACH(tree, review.trees) /* gives up an apply's lock, since the caller may be slow */
		fd_drop(&tree->host_fd);
	caller_send_remarks(&review, &(struct error){ 0 });
	if (result < 0)
		message_send_error(CHANNEL(REVIEW_FD), &err);
	else
		message_send(CHANNEL(REVIEW_FD), MESSAGE_READY, 0, -1 /* no fd */, &err);
	return result < 0;
}
