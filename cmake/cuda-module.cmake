# Builds liboarlock_cuda.so if nvcc is found.
