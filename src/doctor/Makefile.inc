lib_libdoctor_a_SOURCES = \
	src/doctor/doctor.c \
	src/doctor/tenants.c \
	src/doctor/trial.c
