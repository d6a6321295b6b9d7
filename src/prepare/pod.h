/* What is particular to the containers of a pod. */
#pragma once

#include "prepare/prepare.h"

/* A pod's pause container must outlast the others, so it alone gets no timeout. */
void pod_exempt_pause_container(const char *id, struct preparation *prep);

/*
 * For a network path that is open in prep->namespaces and is not the host's.  Returns whether it
 * belongs to a live container, whose sealed namespace is then the one in prep->namespaces.
 *
 * containerd and Podman name the namespace of the pod's first container.  CRI-O names the one that
 * it made for the pod, each time; so each container has on record which one it was asked to join.
 */
bool pod_find_network(const struct runtime *rt, const char *path, struct preparation *prep);

/*
 * Fails if the container would join another's sealed network with different network rules.  The
 * network has one gateway, so it would get the other's rules in place of its own.
 */
int pod_check_network_rules(const struct runtime *rt, const struct preparation *prep,
			    struct error *err);
