cmake_minimum_required(VERSION 3.18)
project(gazed_libbarrett LANGUAGES CXX)

# libbarrett's headers use exception specifications, which C++17 removed.
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_path(BARRETT_INCLUDE barrett/products/low_level_wam.h)
find_library(BARRETT_LIBRARY barrett)
if(NOT BARRETT_INCLUDE OR NOT BARRETT_LIBRARY)
  message(FATAL_ERROR "libbarrett is not installed. Install it, or set CMAKE_PREFIX_PATH to its prefix.")
endif()
find_path(EIGEN_INCLUDE Eigen/LU PATH_SUFFIXES eigen3 REQUIRED)
find_library(CONFIG_LIBRARY config++ REQUIRED)
find_package(GSL REQUIRED)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(gazed_libbarrett NO_EXTRAS binding.cpp)
target_include_directories(gazed_libbarrett SYSTEM PRIVATE ${BARRETT_INCLUDE} ${EIGEN_INCLUDE})
target_link_libraries(gazed_libbarrett PRIVATE ${BARRETT_LIBRARY} ${CONFIG_LIBRARY} GSL::gsl)
set_target_properties(gazed_libbarrett PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gazed_libbarrett LIBRARY DESTINATION .)
