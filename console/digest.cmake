# Writes HEADER, which names FOLDER and changes whenever a file in it does. Neither the build tool
# nor a compiler cache sees what the assembler includes, but both see this header.
file(GLOB files ${FOLDER}/*)
set(digests "")
foreach(file ${files})
  file(SHA256 ${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(WRITE ${HEADER}
  "#define SONDE_CONSOLE_FOLDER \"${FOLDER}\"\n#define SONDE_CONSOLE_DIGEST \"${digest}\"\n")
