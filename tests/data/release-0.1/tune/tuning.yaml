# It is quieter with these knobs together: nice, ionice, aslr-off.
format: 1
knobs:
- nice
- ionice
- aslr-off
matrix: /home/ci/m.yaml
target: t
