load_from:
  - python_module:
      module_name: aml_compact_pipeline.definitions
      location_name: aml_compact
