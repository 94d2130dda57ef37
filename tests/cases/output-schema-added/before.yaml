output_schema: null
