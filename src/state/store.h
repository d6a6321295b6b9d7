/*
 * The state root (--root), which has a state directory for each container, named by its id.
 * Creating the directory reserves the id, and a command that changes a container holds flock() on
 * its directory.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "json/schema.h"

#define STORE_RECORD "state.json" /* the first file to be made, and the last to be removed */

enum { STORE_MAX_ID = 255 };

/* Fails with EINVAL unless `id` is a valid container id, and so safe as a file name. */
int store_check_id(const char *id, struct error *err);

/* Creates a container's state directory and returns a locked descriptor, or fails with EEXIST. */
int store_claim(int root_fd, const char *id, struct error *err);

/*
 * Returns whether the descriptor from store_claim() is still open in some process, which means that
 * the command that created the container is still running.  Returns true if the test fails.
 */
bool store_creator_is_alive(int dir_fd);

/* Opens a container's state directory without locking it, and returns the descriptor. */
int store_open(int root_fd, const char *id, struct error *err);

/*
 * Locks a state directory.  Fails with ETIMEDOUT after `timeout_ms`, and with ENOENT if the
 * container has been deleted.
 */
int store_lock(int dir_fd, int timeout_ms, struct error *err);

/* Releases the lock from store_lock() or store_claim(). */
void store_unlock(int dir_fd);

/*
 * Returns whether another command holds the lock.  Never call it while holding the lock, which it
 * would release.
 */
bool store_is_locked(int dir_fd);

/* Returns whether the open state directory has been removed. */
bool store_is_removed(int dir_fd);

/* Removes a state directory and its files.  Succeeds if it is already removed. */
int store_remove(int root_fd, const char *id, int dir_fd, struct error *err);

/* Appends the id of every container to `ids`, sorted. */
int store_list(struct arena *arena, int root_fd, string_list *ids, struct error *err);
