cmake_minimum_required(VERSION 3.20)
file(STRINGS hellpk.control version_line REGEX "^default_version")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(hellpk VERSION ${version} LANGUAGES CXX)

option(HELLPK_TESTS "Build the unit tests" ON)
option(HELLPK_MICROBENCHMARKS "Build the microbenchmarks" OFF)
set(HELLPK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)
if(HELLPK_SANITIZE)
  add_compile_options(-fsanitize=${HELLPK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HELLPK_SANITIZE})
endif()

find_program(PG_CONFIG pg_config REQUIRED)
foreach(dir bindir includedir includedir-server libdir mandir pkglibdir sharedir)
  execute_process(COMMAND ${PG_CONFIG} --${dir} OUTPUT_VARIABLE pg_${dir}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LIBPQ pq HINTS ${pg_libdir} REQUIRED)
find_package(Threads REQUIRED)

# Both builds take every source under src/core, src/pg and src/cli.
foreach(part core pg cli)
  file(GLOB_RECURSE ${part}_sources CONFIGURE_DEPENDS src/${part}/*.cpp)
endforeach()

add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC src)
target_compile_definitions(core PUBLIC XXH_INLINE_ALL)

add_library(extension MODULE ${pg_sources})
set_target_properties(extension PROPERTIES OUTPUT_NAME hellpk PREFIX "")
target_include_directories(extension SYSTEM PRIVATE ${pg_includedir-server})
target_compile_options(extension PRIVATE -fno-strict-aliasing -fwrapv)
target_link_libraries(extension PRIVATE core)

file(GLOB_RECURSE sql_sources CONFIGURE_DEPENDS src/pg/*.sql)
file(GLOB scripts RELATIVE ${CMAKE_SOURCE_DIR}/src/pg/update CONFIGURE_DEPENDS src/pg/update/*)
list(TRANSFORM scripts REPLACE ".+" "${CMAKE_BINARY_DIR}/hellpk--\\0--${version}.sql")
list(APPEND scripts ${CMAKE_BINARY_DIR}/hellpk--${version}.sql)
foreach(script ${scripts})
  add_custom_command(OUTPUT ${script} DEPENDS ${sql_sources} scripts/lib/assemble-sql
                     COMMAND ${CMAKE_SOURCE_DIR}/scripts/lib/assemble-sql ${script})
endforeach()
add_custom_target(scripts ALL DEPENDS ${scripts})

add_executable(hellpk ${cli_sources})
target_include_directories(hellpk SYSTEM PRIVATE ${pg_includedir})
target_compile_definitions(hellpk PRIVATE HELLPK_VERSION="${version}")
target_link_libraries(hellpk PRIVATE core ${LIBPQ} Threads::Threads)

install(TARGETS extension DESTINATION ${pg_pkglibdir})
install(TARGETS hellpk DESTINATION ${pg_bindir})
install(FILES docs/hellpk.1 DESTINATION ${pg_mandir}/man1)
install(FILES hellpk.control ${scripts} DESTINATION ${pg_sharedir}/extension)

if(HELLPK_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_package(OpenSSL REQUIRED)
  file(GLOB unit_sources CONFIGURE_DEPENDS test/unit/*.cpp)
  # Of the command, the parts that need no server.
  add_executable(unit_tests ${unit_sources} src/cli/base/printable.cpp src/cli/db/version.cpp
                 src/cli/replication/row_filter.cpp src/cli/compare/judge.cpp)
  target_compile_definitions(unit_tests PRIVATE HELLPK_VERSION="${version}")
  target_link_libraries(unit_tests PRIVATE core GTest::gtest_main OpenSSL::Crypto)
  add_test(NAME unit_tests COMMAND unit_tests)
endif()

if(HELLPK_MICROBENCHMARKS)
  find_package(benchmark REQUIRED)
  file(GLOB micro_sources CONFIGURE_DEPENDS bench/micro/*.cpp)
  add_executable(microbenchmarks ${micro_sources})
  target_link_libraries(microbenchmarks PRIVATE core benchmark::benchmark_main)
endif()
