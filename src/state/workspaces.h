/*
 * The directory of workspaces, which is beside the state root and laid out like it (store.h).  Each
 * workspace has a directory there, named as it is.  Its supervisor holds the descriptor from
 * workspaces_claim(), so a directory that no process holds is what a crash has left.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum { WORKSPACES_MAX_NAME = 128 };

/* Returns the path of the directory for the state root `root`. */
const char *workspaces_dir(struct arena *arena, const char *root);

/* Fails with EINVAL unless `name` is valid for a workspace, or for `what` else is named so. */
int workspaces_check_name(const char *what, const char *name, struct error *err);

/* Creates a workspace's directory in all_fd, and returns its descriptor.  May fail with EEXIST. */
int workspaces_claim(int all_fd, const char *name, struct error *err);

/* Removes a directory that no supervisor holds, unless `dry`.  Returns 1 if it is one, or 0. */
int workspaces_remove_if_dead(int all_fd, const char *name, bool dry, struct error *err);

/* Calls workspaces_remove_if_dead() for each, and appends the names of the dead to `swept`. */
int workspaces_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		     struct error *err);
