"""All git work, in process. The only importer of dulwich, and itself imported only on use."""
