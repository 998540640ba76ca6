// The program `mosaic-trial`. See Trial.cpp.

#include "core/bridge/Bridge.h"

int main() { return mosaic::bridge::serveTrials(); }
