add_subdirectory(tt)
add_subdirectory(ttg)
add_subdirectory(ttng)
