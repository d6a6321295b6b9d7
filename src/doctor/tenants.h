/* What this host offers for keeping tenants apart.  None of it is needed to start a container. */
#pragma once

#include "doctor/doctor.h"

void doctor_examine_tenants(struct arena *arena, findings *out);
