/*
 * How a workspace calls sbx-review, which compares its overlays with the host's directories, and
 * how that program calls sbx-patch, which formats the differences.
 *
 * On REVIEW_FD, the workspace sends MESSAGE_REVIEW, and then one MESSAGE_PROCEED for each of these
 * descriptors: the baseline's file, the patch's file if the action is REVIEW_DIFF, and for each
 * overlay its upper directory and its mount.  sbx-review answers with any number of
 * MESSAGE_REMARK, and ends with MESSAGE_READY or MESSAGE_FAILED.  It stops early if the socket is
 * closed.  A workspace outlives an upgrade, so the numbers below never change.
 */
#pragma once

#include <limits.h>

#include "protocol/message.h"

/* The socket with which sbx-review and sbx-patch start: their standard input. */
enum { REVIEW_FD = 0 };

enum review_action {
	REVIEW_RECORD = 1, /* writes the baseline: the state of the host's files */
	REVIEW_DIFF = 2,
	REVIEW_APPLY = 3,
};

struct review_overlay {
	const char *source;       /* the host's directory */
	const char *destination;  /* its path in the workspace */
	const char *prefix;       /* what goes before its paths in a patch or a remark, or NULL */
	string_list mount_points; /* of other mounts within it, relative to it */
	bool trusted_marks;       /* overlayfs uses trusted.overlay.*, and not user.overlay.* */
};

struct review_request {
	uint32_t action;
	LIST(struct review_overlay) overlays;
	string_list excluded; /* patterns for fnmatch() */
	bool include_protected, force;
};

extern const struct schema review_request_schema;

/*
 * Starts the helper program `name`, with output_fd as its stdout unless that is negative.  Returns
 * the socket to its REVIEW_FD, and stores a pidfd in *pidfd.
 */
int review_start(struct arena *arena, const char *name, int output_fd, int *pidfd,
		 struct error *err);

/* The value of a MESSAGE_REMARK, whose body is a path.  All but the first are left out. */
enum review_remark {
	REMARK_CONFLICT = 0,   /* the host's file has changed too */
	REMARK_PROTECTED = 1,  /* version control on the host could run it */
	REMARK_SPECIAL = 2,    /* a FIFO, a socket or a device */
	REMARK_TOO_DEEP = 3,   /* too many directories, or too long a path */
	REMARK_TOO_SPARSE = 4, /* its size is mostly holes or further hard links */
	REMARK_UNREADABLE = 5, /* the owner of the host's directory cannot read the host's file */
	REMARK_MOUNT = 6,      /* the host has a mount there */
	REMARK_NOT_EMPTY = 7,  /* a deleted directory has files on the host that stay */
};

/*
 * One changed file, for sbx-patch.  Two packets follow it, which pass the old and the new content,
 * or nothing for a side whose mode is 0.  The two programs are always of one release.
 */
struct patch_entry {
	struct patch_side {
		uint32_t mode; /* as git writes it, or 0 if there is no file */
		int64_t size;
	} old, new;
	char path[2 * PATH_MAX];
};
