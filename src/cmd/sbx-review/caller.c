/* The socket to the workspace that has called this program. */
#include <string.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "cmd/sbx-review/internal.h"

int caller_receive_fd(struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_expect(CHANNEL(REVIEW_FD), MESSAGE_PROCEED, &message, err));
	return message.fd < 0 ? error_set(err, EPROTO, "a descriptor is missing") :
				fd_take(&message.fd);
}

int caller_check(struct error *err)
{
	return poll(&(struct pollfd){ REVIEW_FD, POLLIN }, 1, 0) > 0 ?
		       error_set(err, ECANCELED, "the call was cancelled") :
		       0;
}

const char *caller_path(struct arena *arena, const struct tree *tree, const char *path)
{
	return arena_printf(arena, "%s%s", tree->overlay->prefix ?: "", *path ? path : ".");
}

void caller_remark(struct review *review, const struct tree *tree, enum review_remark kind,
		   const char *path)
{
	*LIST_PUSH(review->arena, &review->remarks) =
		(struct remark){ kind, caller_path(review->arena, tree, path) };
}

int caller_send_remarks(const struct review *review, struct error *err)
{
	LIST_EACH(remark, review->remarks)
		TRY(message_send_body(CHANNEL(REVIEW_FD), MESSAGE_REMARK, (int32_t)remark->kind,
				      remark->path, strlen(remark->path), err));
	return 0;
}
