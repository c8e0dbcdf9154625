{
  "targets": [
    {
      "target_name": "mobula",
      "sources": ["<!@(ls native/*.cc)"],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": ["NAPI_VERSION=8", "NAPI_CPP_EXCEPTIONS", "NODE_ADDON_API_CPP_EXCEPTIONS_ALL"],
      "cflags!": ["-O3"],
      "cflags_cc!": ["-fno-exceptions", "-std=gnu++17"],
      "cflags_cc": ["-std=gnu++20", "-O2", "-flto", "-fvisibility=hidden", "-Wall", "-Wextra"],
      "ldflags": ["-flto=auto", "-O2", "-Wl,-z,nodelete"]
    }
  ]
}
