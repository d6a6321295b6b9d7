/*
 * The state directory: one folder for each container, named by its id.  Making the folder claims
 * the id, and whoever changes a container holds the lock on its folder.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "json/schema.h"

#define STORE_RECORD "state.json" /* the first file to be made, and the last to be removed */

enum { STORE_MAX_ID = 255 };

int store_check_id(const char *id, struct error *err);

/* Makes a container's folder and returns it, locked. */
int store_claim(int root_fd, const char *id, struct error *err);

/* Whether the descriptor that store_claim() gave is still open, so that its command is alive. */
bool store_creator_is_alive(int dir_fd);

int store_open(int root_fd, const char *id, struct error *err);

/* Fails with ETIMEDOUT after `timeout_ms`, and with ENOENT if the container went meanwhile. */
int store_lock(int dir_fd, int timeout_ms, struct error *err);
void store_unlock(int dir_fd);

/* Whether another command holds the lock.  Never call it while holding the lock. */
bool store_is_locked(int dir_fd);

bool store_is_removed(int dir_fd);
int store_remove(int root_fd, const char *id, int dir_fd, struct error *err);

/* Every id, sorted. */
int store_list(struct arena *arena, int root_fd, string_list *ids, struct error *err);
