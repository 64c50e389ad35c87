# One anchor as a UWB tag hears it.
uint16 anchor
int32 millimetres
