/* Passes each changed file to sbx-patch, which writes the patch. */
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "cmd/sbx-review/internal.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"

static struct patch_side side_of(const struct facts *facts)
{
	if (S_ISREG(facts->mode))
		return (struct patch_side){ S_IFREG | (facts->mode & S_IXUSR ? 0755 : 0644),
					    facts->size };
	return S_ISLNK(facts->mode) ? (struct patch_side){ S_IFLNK, facts->size } :
				      (struct patch_side){ 0 };
}

static int send_change(int socket_fd, const struct tree *tree, const struct change *change,
		       struct error *err)
{
	struct patch_entry entry = { side_of(&change->old), side_of(&change->new) };
	AUTO_FD int old_fd = -1, new_fd = -1;

	if (!entry.old.mode && !entry.new.mode)
		return 0; /* a patch has no directories */
	TRY(caller_check(err));
	if ((entry.old.mode && (old_fd = files_open_content(tree, change, false)) < 0) ||
	    (entry.new.mode && (new_fd = files_open_content(tree, change, true)) < 0))
		return files_error(tree, "read", change->path, err);

	int length = snprintf(entry.path, sizeof entry.path, "%s%s", tree->overlay->prefix ?: "",
			      change->path);
	TRY(unixsock_send(socket_fd, &entry, offsetof(struct patch_entry, path) + (size_t)length,
			  -1 /* no fd */, err));
	TRY(unixsock_send(socket_fd, "", 1, old_fd, err));
	return unixsock_send(socket_fd, "", 1, new_fd, err);
}

static int send_changes(struct review *review, int socket_fd, struct error *err)
{
	TRY(rights_begin(err));
	TRY(compare_trees(review, err));
	LIST_EACH(tree, review->trees) {
		TRY(rights_of_owner(tree, err));
		LIST_EACH(change, tree->changes)
			TRY(send_change(socket_fd, tree, change, err));
	}
	return 0;
}

int diff_run(struct review *review, int patch_fd, struct error *err)
{
	AUTO_FD int pidfd = -1;
	AUTO_MESSAGE(answer);

	AUTO_FD int socket_fd = review_start(review->arena, "sbx-patch", patch_fd, &pidfd, err);
	if (socket_fd == -ENOENT)
		return error_add(err, "build sbx-runtime with libgit2 and zlib");
	TRY(socket_fd);

	/* If sbx-patch has ended early, its own error is the cause. */
	int result = send_changes(review, socket_fd, err);
	shutdown(socket_fd, SHUT_WR);
	if (result == 0 || result == -EPIPE || result == -ECONNRESET)
		result = message_expect(CHANNEL(socket_fd), MESSAGE_READY, &answer, err);
	if (result == -EPIPE || result == -ECONNRESET)
		error_set(err, -result,
			  "sbx-patch was killed, perhaps for its memory or CPU time; "
			  "leave large files out with --exclude");
	fd_drop(&socket_fd);
	process_reap(pidfd, &(struct error){ 0 });
	return result;
}
