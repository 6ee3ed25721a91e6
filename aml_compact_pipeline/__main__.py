from aml_compact_pipeline.cli import main

main()
